// Numbers and actions, as a coach would say them.

const CARRIER = 0, OPPONENT = 2, SHOT = -1, CARRY = 0, SUCCESS = 1, OWN_GOAL = 3;
const percent = (p) => (p == null ? "" : p > 0 && p < 0.005 ? "<1%" : p < 1 && p > 0.995 ? ">99%" : `${Math.round(100 * p)}%`);
const signed = (v, digits = 1) => (v == null ? "" : `${v < 0 ? "−" : "+"}${Math.abs(100 * v).toFixed(digits)}`);
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const nameOf = (match, key) => (key == null ? "Unknown player" : Object.hasOwn(match.players, key) ? match.players[key][0] : key);

function whatHappened(match, action) {
  const kind = match.types[action.type];
  if (action.result === OWN_GOAL) return "own goal";
  if (action.shot) return action.goal == null ? `${kind}, no goal` : `${kind}, goal`;
  if (action.result !== SUCCESS) return kind === "foul" && !action.result ? kind : `${kind}, ${match.results[action.result]}`;
  return action.receiver ? `${kind} to ${action.receiver}` : kind;
}

// The real moment's options, the likeliest first and numbered, each with its twin in a what-if.
function optionsOf(match, action, picture) {
  const read = (from) =>
    from.options.map(([node, tried, completes, value, offside]) => ({
      key: node === SHOT ? "a shot" : node === CARRY ? "a carry" : from.people[node][0], node, tried, completes, value, offside,
    }));
  const now = new Map(read(picture).map((option) => [option.key, option]));
  let number = 0;
  return read(action).sort((a, b) => b.tried - a.tried).map((real) => {
    const isTaken = real.node === action.chosen;
    const unnamed = real.node > CARRY && !Object.hasOwn(match.players, real.key);
    const who = unnamed ? (isTaken && action.receiver) || "a team-mate" : nameOf(match, real.key);
    return {
      ...now.get(real.key), real, key: real.key, isTaken, gone: !now.has(real.key),
      number: real.node > CARRY ? ++number : null,
      who: who === "a team-mate" ? null : who,
      text: real.node === SHOT ? "Shoot" : real.node === CARRY ? "Carry" : `Pass to ${who}`,
    };
  });
}
