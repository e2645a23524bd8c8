"""Every fast path against a slow oracle, in outputs and gradients."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_function
from torch.nn import functional as F

from pitchmamba.models.backend import kernel_name, triton_scan
from pitchmamba.models.kernels.gated import FusedGated
from pitchmamba.models.kernels.linear import run as fused_linear
from pitchmamba.models.layers import Linear, Norm
from pitchmamba.models.local import gated_pooling
from pitchmamba.models.location import Mixture
from pitchmamba.models.mamba import Mamba2, Spans, mix_spans
from pitchmamba.models.scan import chunked_scan
from pitchmamba.pipeline.research.variants.attention import CausalAttention
from pitchmamba.pipeline.research.variants.backbones import PacedMamba2
from pitchmamba.pipeline.research.variants.mamba1 import Mamba1, Pace, linear_scan

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(autouse=True)
def seeded():
    threads = torch.get_num_threads()
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def loop_scan(x, dt, A, B, C, state):
    ys = []
    for t in range(x.shape[1]):
        write = torch.einsum("bh,bhp,bn->bhpn", dt[:, t], x[:, t], B[:, t])
        state = (dt[:, t] * A).exp()[..., None, None] * state + write
        ys.append(torch.einsum("bhpn,bn->bhp", state, C[:, t]))
    return torch.stack(ys, 1), state


def loop_mixer(m, u):
    """Mamba-2 as its paper writes it, for one sequence (L, D)."""
    z, xBC, dt = m.in_proj(u).split([m.inner, m.inner + 2 * m.d_state, m.heads], -1)
    xBC = F.silu(m.conv1d(F.pad(xBC.T, (3, 0))).T)
    x, B, C = xBC[None].split([m.inner, m.d_state, m.d_state], -1)
    x = x.unflatten(-1, (m.heads, -1))
    y, _ = loop_scan(x, F.softplus(dt + m.dt_bias)[None], -m.A_log.exp(), B, C, 0)
    return m.out_proj(m.norm((y + m.D[:, None] * x)[0].flatten(1) * F.silu(z)))


def scan_inputs(length, device="cpu"):
    shapes = (
        (2, length, 3, 16),
        (2, length, 3),
        (3,),
        (2, length, 16),
        (2, length, 16),
        (2, 3, 16, 16),
    )
    x, dt, A, B, C, state = (torch.randn(shape, device=device) for shape in shapes)
    return [v.requires_grad_() for v in (x, F.softplus(dt - 1), -A.exp(), B, C, state)]


@pytest.mark.parametrize("length", [1, 5, 32, 33, 100])
def test_chunked_scan_matches_the_loop(length):
    inputs = scan_inputs(length)
    assert_same_function(lambda: chunked_scan(*inputs), lambda: loop_scan(*inputs), inputs)
    assert_same_function(
        lambda: chunked_scan(*inputs[:5]), lambda: loop_scan(*inputs[:5], 0), inputs
    )


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=4),
    st.booleans(),
    st.booleans(),
    st.sampled_from([16, 8]),
)
def test_mixer_matches_the_loop_with_padding(lengths, reverse, last, headdim):
    """Heads of 16 channels take the fused kernel, and heads of 8 the chunked scan."""
    torch.manual_seed(0)
    mixer, room = Mamba2(16, 8, 2, headdim), max(lengths) + 1
    u = torch.randn(len(lengths) * room, 16, requires_grad=True)

    def slow():
        rows = []
        for sequence, length in zip(u.split(room), lengths, strict=True):
            y = loop_mixer(mixer, sequence[:length].flip(0) if reverse else sequence[:length])
            rows.append(
                y[-1:] if last else F.pad(y.flip(0) if reverse else y, (0, 0, 0, room - length))
            )
        return torch.cat(rows)

    spans = Spans.even(len(lengths), room, u.device, torch.tensor(lengths))
    assert_same_function(lambda: mixer(u, spans, reverse, last), slow, [u, *mixer.parameters()])


def test_mixer_on_several_threads_in_bfloat16():
    torch.set_num_threads(2)
    mixer, u = Mamba2(32, 8, 1, 16), torch.randn(300 * 9, 32, requires_grad=True)
    spans = Spans.even(300, 9, u.device, torch.randint(1, 10, (300,)))

    def half():
        with torch.autocast("cpu"):
            return mixer(u, spans)

    def plain():
        return mixer.out_proj(mix_spans.__wrapped__(mixer.in_proj(u), mixer, spans, False, False))

    assert_same_function(lambda: mixer(u, spans), plain, [u, *mixer.parameters()])
    assert_same_function(half, plain, [u, *mixer.parameters()], tolerance=0.04)


@pytest.mark.parametrize(
    ("mixer", "shapes"),
    [
        (
            Mamba2(32, 16, 2, 16),
            {
                "in_proj.weight": (164, 32),
                "conv1d.weight": (96, 1, 4),
                "conv1d.bias": (96,),
                "dt_bias": (4,),
                "A_log": (4,),
                "D": (4,),
                "norm.weight": (64,),
                "out_proj.weight": (32, 64),
            },
        ),
        (
            Mamba1(32, 16, 2),
            {
                "in_proj.weight": (128, 32),
                "conv1d.weight": (64, 1, 4),
                "conv1d.bias": (64,),
                "x_proj.weight": (34, 64),
                "dt_proj.weight": (64, 2),
                "dt_proj.bias": (64,),
                "A_log": (64, 16),
                "D": (64,),
                "out_proj.weight": (32, 64),
            },
        ),
    ],
)
def test_parameters_are_named_as_in_mamba_ssm(mixer, shapes):
    assert {name: tuple(value.shape) for name, value in mixer.state_dict().items()} == shapes


@pytest.mark.parametrize(
    "make",
    [
        lambda: PacedMamba2(16, 8, 2, 16),
        lambda: Mamba1(16, 4, 2),
        lambda: CausalAttention(16, 2, 7),
    ],
)
@pytest.mark.parametrize("writes", [None, False, True])
def test_streaming_equals_the_whole_pass(make, writes):
    mixer, u, gaps = make(), torch.randn(2, 37, 16), 0.1 + 3 * torch.rand(2, 37)
    state, steps = None, []
    for t in range(37):
        y, state = mixer.step(
            u[:, t : t + 1], state, None if writes is None else Pace(gaps[:, t : t + 1], writes)
        )
        steps.append(y)
    whole = mixer.step(u, None, None if writes is None else Pace(gaps, writes))[0]
    torch.testing.assert_close(torch.cat(steps, 1), whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("writes", [False, True])
def test_tied_clocks_equal_the_stock_block_only_at_the_typical_gap(writes):
    mixer, u = PacedMamba2(16, 8, 2, 16), torch.randn(1, 20, 16)
    stock = mixer.step(u, None)[0]
    torch.testing.assert_close(mixer.step(u, None, Pace(torch.ones(1, 20), writes))[0], stock)
    assert not torch.allclose(
        mixer.step(u, None, Pace(torch.full((1, 20), 5.0), writes))[0], stock, atol=1e-4
    )


@given(st.integers(1, 40))
def test_linear_scan_matches_the_loop(length):
    decay, write = torch.rand(2, length, 3), torch.randn(2, length, 3)
    state, states = 0, []
    for t in range(length):
        states.append(state := decay[:, t] * state + write[:, t])
    torch.testing.assert_close(linear_scan(decay, write), torch.stack(states, 1))


@pytest.mark.parametrize("relu", [False, True])
def test_fused_norm_matches_torch(relu):
    torch.set_num_threads(2)
    norm, x = Norm(48, relu), (3 * torch.randn(2000, 48) + 2).requires_grad_()
    torch.nn.init.normal_(norm.weight)
    torch.nn.init.normal_(norm.bias)

    def slow():
        y = F.layer_norm(x, (48,), norm.weight, norm.bias)
        return y.relu() if relu else y

    assert_same_function(lambda: norm(x), slow, [x, *norm.parameters()])


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(257, 66, 32), (9, 5, 9000), (3001, 32, 39)]
)
@pytest.mark.parametrize(("bias", "silu", "adds"), [(False, False, False), (True, True, True)])
def test_fused_linear_matches_torch(rows, inputs, outputs, bias, silu, adds):
    torch.set_num_threads(2)
    layer, x = Linear(inputs, outputs, bias), torch.randn(rows, 2 * inputs)[:, :inputs]
    residual = torch.randn(rows, outputs) if adds else None
    slow = layer(x, silu, residual)
    assert slow.requires_grad
    layer.requires_grad_(False)
    torch.testing.assert_close(fused_linear(x, layer.weight, layer.bias, silu, residual), slow)


@pytest.mark.parametrize("nodes", [1, 7, 40])
def test_fused_gated_pooling_matches_torch(nodes):
    """Random neighbours include missing edges and isolated nodes, and some tokens are empty."""
    torch.set_num_threads(2)
    projected, weight = (
        torch.randn(50, nodes, 128, requires_grad=True),
        torch.randn(10, 32, requires_grad=True),
    )
    members = torch.randint(2**nodes, (50, min(nodes, 3), 2)) & torch.randint(
        2**nodes, (50, min(nodes, 3), 2)
    )
    inputs = (
        projected,
        weight,
        torch.randn(50, nodes, 4, 10),
        torch.randint(nodes, (50, nodes, 4), dtype=torch.int8),
        members,
    )
    assert_same_function(
        lambda: FusedGated.apply(*inputs), lambda: gated_pooling.__wrapped__(*inputs), inputs[:2]
    )


def test_a_token_sees_only_its_induced_subgraph():
    """In the ring 0 → 1 → 2 → 0, the token {0, 1} holds the edge from 0 to 1 and no other."""
    edges = torch.randn(1, 3, 1, 2, requires_grad=True)
    projected = torch.randn(1, 3, 8, requires_grad=True)
    _, tokens = gated_pooling(
        projected,
        torch.randn(2, 2),
        edges,
        torch.tensor([[[1], [2], [0]]]),
        torch.tensor([[[0b011]]]),
    )
    by_edge, by_node = torch.autograd.grad(tokens.sum(), [edges, projected])
    assert by_edge[0].flatten(1).any(1).tolist() == [True, False, False]
    assert by_node[0].any(1).tolist() == [True, True, False]


def test_location_masses_sum_to_one_over_the_lattice_and_the_stay():
    pitch, anchor = torch.tensor([105.0, 68.0]), torch.tensor([[100.2, 3.1]])
    lattice = torch.cartesian_prod(torch.arange(101.0), torch.arange(101.0)) * pitch / 100
    places = torch.cat([lattice, anchor])
    raw = torch.randn(1, Mixture.outputs(3)).expand(len(places), -1)
    mixture = Mixture.from_outputs(raw, anchor.expand_as(places), anchor.expand_as(places) - 20)
    assert mixture.log_mass(places, pitch).exp().sum().item() == pytest.approx(1, abs=1e-3)


@needs_gpu
def test_the_mixer_is_the_same_on_a_gpu():
    mixer, u = Mamba2(32, 16, 2, 16), torch.randn(100, 32, requires_grad=True)
    on_gpu = Mamba2(32, 16, 2, 16).cuda()
    on_gpu.load_state_dict(mixer.state_dict())
    spans = Spans.even(2, 50, u.device)
    assert_same_function(
        lambda: on_gpu(u.cuda(), Spans(*(s.cuda() for s in spans))).cpu(),
        lambda: mixer(u, spans),
        [u],
        5e-3,
    )


@needs_gpu
def test_mamba_ssm_kernel_matches_the_loop():
    pytest.importorskip("mamba_ssm")
    inputs = scan_inputs(100, "cuda")
    assert kernel_name(inputs[0].device) == "mamba-ssm"
    assert_same_function(lambda: triton_scan(*inputs), lambda: loop_scan(*inputs), inputs, 5e-3)
