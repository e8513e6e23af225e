import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from torch.nn import functional as F

from vpr_ros.common.errors import VprError
from vpr_ros.networks import codes, consensus, netvlad
from vpr_ros.networks.backbones import BACKBONES
from vpr_ros.networks.head import Head
from vpr_ros.networks.pixels import standardize
from vpr_ros.networks.tensors import read_tensors
from vpr_ros.networks.weights import locate
from vpr_ros.settings import Compute
from vpr_ros.sources.folder import read_image
from vpr_ros.techniques import registry


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_dinov2_equals_that_of_transformers():
    transformers = pytest.importorskip("transformers")
    backbone, pixels = BACKBONES["dinov2-small"], torch.rand(1, 3, 168, 224)
    ours = backbone.load(locate(backbone.published, ""))(pixels)[..., 384:]
    theirs = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")(standardize(pixels))
    assert torch.allclose(ours, F.normalize(theirs.last_hidden_state[:, 1:], dim=-1), atol=1e-4)


def test_the_fast_precision_agrees_with_float32(data):
    image = read_image(data / "gardens_point" / "night_right" / "Image000.jpg")
    fast, exact = (
        registry.create("sce", {}, Compute(precision=precision)).extract(image)
        for precision in ("auto", "float32")
    )
    assert (
        F.cosine_similarity(torch.tensor(fast).float(), torch.tensor(exact).float()).mean() > 0.97
    )


def test_cct_loads_the_published_layout(tmp_path):
    shapes = {"self_attn.qkv": (1152, 384), "self_attn.proj": (384, 384)}
    shapes |= {"linear1": (1152, 384), "linear2": (384, 1152), "pre_norm": (384,), "norm1": (384,)}
    layers = {
        f"classifier.blocks.{n}.{name}": shape for n in range(14) for name, shape in shapes.items()
    }
    layers |= {"classifier.norm": (384,), "classifier.fc": (1000, 384)}
    tensors = {f"{name}.weight": 0.05 * torch.randn(shape) for name, shape in layers.items()}
    tensors |= {
        f"{name}.bias": torch.randn(s[0]) for name, s in layers.items() if "qkv" not in name
    }
    tensors["classifier.positional_emb"] = torch.randn(1, 576, 384)
    tensors["tokenizer.conv_layers.0.0.weight"] = torch.randn(64, 3, 7, 7)
    tensors["tokenizer.conv_layers.1.0.weight"] = torch.randn(384, 64, 7, 7)
    torch.save(tensors, file := tmp_path / "cct.pth")
    network = BACKBONES["cct"].load(file)
    assert torch.equal(
        network.blocks[13].linear2.weight, tensors["classifier.blocks.13.linear2.weight"]
    )
    assert [x.shape for x in Head(384, (24, 24), 8)(network(torch.rand(1, 3, 384, 384)))] == [
        (1, 1024),
        (1, 192, 128),
    ]

    del tensors["classifier.blocks.3.norm1.bias"]
    torch.save(tensors, file)
    with pytest.raises(VprError, match=r"blocks\.3\.norm1\.bias"):
        BACKBONES["cct"].load(file)


def test_an_untrained_head_is_plain_vlad_on_whitened_tokens():
    tokens, head = torch.randn(6, 192, 200), Head(200, (12, 16), 4)
    head.fit(tokens)
    head.emphasis.uniform_(0.5, 2)
    vector, local = head(tokens[:1])
    x = F.normalize((tokens[0] - tokens[0].mean(0)) @ head.projection.weight.T)
    assert torch.allclose(local[0], x, atol=1e-5)
    x = F.normalize(x * head.emphasis)
    shares = (-60 * torch.cdist(x, head.mal.centres) ** 2).softmax(1)
    residuals = [(shares[:, k, None] * (x - c)).sum(0) for k, c in enumerate(head.mal.centres)]
    assert torch.allclose(vector[0], F.normalize(torch.stack(residuals)).flatten() / 2, atol=1e-4)
    head.restore(head.learned())
    assert head.plain
    torch.testing.assert_close(head(tokens[:1]), (vector, local), atol=1e-4, rtol=0)


@given(st.integers(0, 1000), st.sampled_from([1, 127]))
def test_products_are_exact_even_of_the_largest_codes(seed, step):
    steps = np.random.default_rng(seed).integers(-127 // step, 127 // step + 1, (2, 33, 128))
    rows, columns = (step * steps).astype(np.int8)
    expected = rows.astype(int) @ columns.astype(int).T
    assert np.array_equal(codes.products(rows, columns), expected)
    assert np.array_equal(codes.dots(rows, columns[0]), expected[:, 0])


def quantized(features):
    return consensus.quantize(features.numpy())


def test_patches_that_match_every_candidate_are_not_distinctive():
    """All candidates share the query's lower half. Only the first has its upper half instead."""
    query = F.normalize(torch.randn(192, 128))
    others = F.normalize(torch.randn(50, 192, 128), dim=-1)
    others[1:, 96:], others[0, :96] = query[96:], query[:96]
    matches = consensus.correspond(quantized(query), quantized(others))
    score, distinctive = consensus.scores(matches)
    assert score[0] == pytest.approx(score[1], rel=0.1)
    assert distinctive[0] > 10 * distinctive[1:].max()


@pytest.mark.parametrize("shift", [0, 3, 17])
def test_consensus_equals_a_plain_loop(shift):
    query = F.normalize(torch.randn(192, 128))
    others = F.normalize(query.roll(shift, 0) + 0.35 * torch.randn(12, 192, 128), dim=-1)
    query, others = quantized(query), quantized(others)
    scores, _ = consensus.scores(consensus.correspond(query, others))
    for candidate, score in zip(others[::11], scores[::11], strict=True):
        table = query.astype(float) @ candidate.T / 254**2
        partner, total = table.argmax(1), 0
        cells = np.column_stack(np.divmod(np.arange(192), 16))
        moves = cells[partner] - cells
        for patch in np.flatnonzero(table.argmax(0)[partner] == np.arange(192)):
            near = np.abs(cells - cells[patch]).max(1) <= 2
            votes = (np.abs(moves[near] - moves[patch]).max(1) <= 1).sum() - 1
            total += table[patch, partner[patch]] * votes / 24
        assert score == pytest.approx(total / 192, abs=1e-3)


@pytest.mark.parametrize(
    ("scale", "degrees"), [(1, 0), (1, 50), (1, -90), (1, 180), (2, 0), (2, 45), (0.5, 120)]
)
def test_consensus_survives_scale_and_rotation(scale, degrees):
    """The candidate's patches are a smooth field. The query samples it on a warped grid."""
    waves, phases = 0.6 * torch.randn(2, 128), 7 * torch.rand(128)
    cells = torch.cartesian_prod(torch.arange(12) - 5.5, torch.arange(16) - 7.5)
    cosine, sine = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    warped = cells @ torch.tensor([[cosine, -sine], [sine, cosine]]).float()
    query, candidate = (F.normalize((x @ waves + phases).sin()) for x in (warped, cells))
    matches = consensus.correspond(quantized(query), quantized(candidate)[None])
    # A patch at the edge of the overlap has neighbours that cannot match.
    inside = (warped.abs() + 2 * scale <= torch.tensor([5.5, 7.5])).all(1)
    inside &= (cells.abs() <= torch.tensor([3.5, 5.5])).all(1)
    assert (
        consensus.support(matches)[0, inside.numpy() & matches.mutual[0]].mean() > 0.75
    )  # by shifts alone, about a third


@pytest.fixture(scope="module")
def published():
    """Random NetVLAD weights, an image, and its descriptor computed step by step."""
    torch.manual_seed(0)
    vgg, assign, centres = (
        netvlad.Vgg().features.requires_grad_(False),
        torch.randn(4, 512),
        torch.randn(4, 512),
    )
    whiten, bias, image = torch.randn(16, 4, 512), torch.randn(16), torch.rand(1, 3, 32, 48)

    def describe(pixels):
        x = F.normalize(vgg(pixels)[0].flatten(1).T)
        shares = (x @ assign.T).softmax(1)
        residuals = (
            F.normalize(torch.stack([shares[:, k] @ (x - centres[k]) for k in range(4)])) / 2
        )
        return F.normalize((whiten * residuals).sum((1, 2)) + bias, dim=0)

    return vgg, assign, centres, whiten, bias, image, describe


def test_netvlad_loads_the_layout_of_patch_netvlad(published, tmp_path):
    vgg, assign, centres, whiten, bias, image, describe = published
    tensors = {f"encoder.{name}": value for name, value in vgg.state_dict().items()}
    tensors |= {"pool.conv.weight": assign[..., None, None], "pool.centroids": centres}
    tensors |= {"WPCA.0.weight": whiten.flatten(1)[..., None, None], "WPCA.0.bias": bias}
    torch.save({"state_dict": tensors, "num_pcs": 16}, file := tmp_path / "pitts.pth.tar")
    encoder, pool = netvlad.load(file)
    assert torch.allclose(pool(encoder(image))[0], describe(standardize(image)), atol=1e-4)


def test_netvlad_loads_a_training_checkpoint_of_patch_netvlad(published, tmp_path):
    """It has no whitening yet, may be of several GPUs, and holds its recalls as NumPy's numbers."""
    vgg, assign, centres, *_ = published
    tensors = {f"encoder.module.{name}": value for name, value in vgg.state_dict().items()}
    tensors |= {
        "pool.module.conv.weight": assign[..., None, None],
        "pool.module.centroids": centres,
    }
    progress = {"epoch": 3, "recalls": {1: np.float64(0.8)}, "best_score": np.float64(0.9)}
    torch.save({"state_dict": tensors, **progress}, file := tmp_path / "model_best.pth.tar")
    encoder, pool = netvlad.load(file)
    assert torch.equal(pool.centres, centres) and torch.equal(encoder.features[0].bias, vgg[0].bias)


def test_netvlad_loads_the_matlab_layout(published, tmp_path):
    vgg, assign, centres, whiten, bias, image, describe = published

    def layer(*weights):
        cell = np.empty(len(weights), object)
        for index, weight in enumerate(weights):
            cell[index] = weight.numpy()
        return {"weights": cell}

    layers = [
        layer(m.weight.permute(2, 3, 1, 0), m.bias) if hasattr(m, "bias") else layer() for m in vgg
    ]
    layers += [layer(), layer(assign.T, -centres.T), layer(), layer()]
    layers.append(layer(whiten.permute(2, 1, 0).reshape(1, 1, -1, 16), bias))
    mean = np.array([123.0, 117.0, 104.0], np.float32)
    meta = {"normalization": {"averageImage": np.tile(mean, (8, 8, 1))}}
    savemat(
        file := tmp_path / "struct.mat", {"net": {"layers": np.array(layers, object), "meta": meta}}
    )
    encoder, pool = netvlad.load(file)
    expected = describe(255 * image - torch.tensor(mean)[:, None, None])
    assert torch.allclose(pool(encoder(image))[0], expected, atol=1e-4)


def test_a_checkpoint_cannot_run_code(tmp_path):
    torch.save({"hook": print}, file := tmp_path / "bad.pth")
    with pytest.raises(VprError, match="not a file of plain tensors"):
        read_tensors(file)
