"""Downloads from a server of the test's own, on the loopback address, and other people's checkpoints."""

import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import huggingface_hub
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save

import zoo
from tests.training.builders import fitted
from zoo.contract.errors import ContractError
from zoo.training import downloads
from zoo.training.backbones import backbone_weights, build_backbone
from zoo.training.state_dicts import read_state
from zoo.training.weights import WeightsUnavailableError, fetch_weights

STATE = {"weight": torch.arange(600.0).view(2, -1)}
SAFETENSORS = save(STATE)


def pickled(content):
    torch.save(content, stream := io.BytesIO())
    return stream.getvalue()


class Handler(BaseHTTPRequestHandler):
    """Serves `files` as the hub does: its repositories, its error codes and its byte ranges."""

    def do_GET(self):
        path, files = self.path.partition("?")[0], self.server.files
        repository, _, rest = path.partition("/resolve/")
        if path not in files:
            if repository == "/owner/gated":
                return self.answer(401, {"X-Error-Code": "GatedRepo"})
            if not any(known.startswith(f"{repository}/") for known in files):
                return self.answer(404, {"X-Error-Code": "RepoNotFound"})
            return self.answer(
                404, {"X-Error-Code": "RevisionNotFound" if "v9/" in rest else "EntryNotFound"}
            )
        body, tag = files[path], f'"{hashlib.sha256(files[path]).hexdigest()}"'
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == tag else 0
        self.answer(206 if start else 200, {"ETag": tag, "X-Repo-Commit": "0" * 40}, len(body) - start)
        if self.command == "GET":
            self.server.starts.append(start)
            self.wfile.write(body[start : self.server.cut])

    do_HEAD = do_GET

    def answer(self, status, headers, length=0):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(length)}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """It stands for the hub, and for every `https://files.test/` link."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.starts, server.cut = {}, [], None
        address = f"http://127.0.0.1:{server.server_port}"

        def open_here(request, timeout):
            request.full_url = address + request.selector
            return build_opener(ProxyHandler({})).open(request, timeout=timeout)

        monkeypatch.setattr(downloads, "urlopen", open_here)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        constants = {
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "ENDPOINT": address,
            "HF_HUB_ETAG_TIMEOUT": 10,  # The environment may hold one too large for the client to wait on.
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        }
        for name, value in constants.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        huggingface_hub.close_session()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        huggingface_hub.close_session()
        server.shutdown()


def is_the_state(weights):
    return torch.equal(read_state(weights)["weight"], STATE["weight"])


@pytest.mark.parametrize("name", ["CXR_Model.safetensors", "model.safetensors?download=true", "latest"])
def test_a_link_of_any_spelling_is_read_and_asked_for_once(server, name):
    server.files[f"/{name.partition('?')[0]}"] = SAFETENSORS
    first, second = (fetch_weights(f"https://files.test/{name}") for _ in range(2))
    assert first == second and is_the_state(first) and server.starts == [0]
    assert first.suffix == ("" if name == "latest" else ".safetensors")


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_cut_off_download_is_not_kept_and_carries_on(server, is_replaced):
    server.files["/w.pth"], server.cut = pickled({"weight": -STATE["weight"]} if is_replaced else STATE), 1000
    with pytest.raises(WeightsUnavailableError, match="cut off"):
        fetch_weights("https://files.test/w.pth")
    server.files["/w.pth"], server.cut = pickled(STATE), None
    assert is_the_state(fetch_weights("https://files.test/w.pth"))
    assert server.starts == [0, 0 if is_replaced else 1000]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"\n<!DOCTYPE html><p>Sign in", "web page"),
        (SAFETENSORS[:-9], "incomplete"),
        (pickled(STATE)[:999], "incomplete"),
        (None, "answered 404"),
    ],
    ids=["page", "safetensors", "zip", "absent"],
)
def test_what_is_not_weights_is_not_kept_and_its_link_is_not_repeated(server, body, words):
    server.files |= {"/w.pth": body} if body else {}
    with pytest.raises(WeightsUnavailableError, match=words) as raised:
        fetch_weights("https://files.test/w.pth?sig=SECRET")
    assert "SECRET" not in str(raised.value)
    server.files["/w.pth"] = SAFETENSORS
    assert is_the_state(fetch_weights("https://files.test/w.pth?sig=SECRET"))


def test_a_kept_file_that_was_cut_short_is_fetched_again(server):
    server.files["/w.pth"] = pickled(STATE)
    fetch_weights("https://files.test/w.pth").write_bytes(pickled(STATE)[:999])
    assert is_the_state(fetch_weights("https://files.test/w.pth"))


def test_the_hash_in_a_name_is_checked_where_it_is_one(server, monkeypatch):
    right = f"/w-{hashlib.sha256(SAFETENSORS).hexdigest()[:8]}.pth"
    server.files |= dict.fromkeys([right, "/w-20240115.pth", "/w-0123abcd.pth"], SAFETENSORS)
    assert is_the_state(fetch_weights("https://files.test/w-20240115.pth"))
    monkeypatch.setattr(downloads, "HASHED_NAMES", "https://files.test/")
    assert is_the_state(fetch_weights(f"https://files.test{right}"))
    with pytest.raises(WeightsUnavailableError, match="hash in its name"):
        fetch_weights("https://files.test/w-0123abcd.pth")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("owner/gated", "are gated.*hf auth login"),
        ("owner/mistyped", "Check the spelling"),
        ("owner/empty@v9", "no such revision"),
        ("owner/empty", "has no model.safetensors or pytorch_model.bin"),
        ("hf:owner/empty", "has no config.json"),
    ],
)
def test_each_trouble_with_a_repository_has_its_own_message(server, source, words):
    server.files["/owner/empty/resolve/main/README.md"] = b"Nothing"
    with pytest.raises(WeightsUnavailableError, match=words):
        fetch_weights(source)


def test_no_network_names_the_ways_out():
    with pytest.raises(WeightsUnavailableError, match=r"zoo fetch.*weights=none"):
        fetch_weights("nobody/nothing")


@pytest.mark.parametrize("source", ["owner/old", "hf-hub:owner/old", "owner/new@v2", "hf:owner/large"])
def test_a_repository_may_have_a_bin_file_a_revision_or_shards(server, source):
    server.files |= {
        "/owner/old/resolve/main/pytorch_model.bin": pickled(STATE),
        "/owner/new/resolve/main/model.safetensors": save({"weight": torch.zeros(600)}),
        "/owner/new/resolve/v2/model.safetensors": SAFETENSORS,
        "/owner/large/resolve/main/config.json": b"{}",
        "/owner/large/resolve/main/1.safetensors": save({"bias": torch.zeros(1)}),
        "/owner/large/resolve/main/2.safetensors": SAFETENSORS,
        "/owner/large/resolve/main/model.safetensors.index.json": json.dumps(
            {"weight_map": {"bias": "1.safetensors", "weight": "2.safetensors"}}
        ).encode(),
    }
    assert is_the_state(fetched := fetch_weights(source))
    server.files.clear()
    assert fetch_weights(source) == fetched and fetched.is_dir() == source.startswith("hf:")


@pytest.mark.parametrize("name", ["test_resnet", "torchvision/squeezenet1_1"])
@pytest.mark.parametrize("prefix", ["module.", "model.", "net.backbone.", "model._orig_mod."])
def test_a_network_is_found_inside_a_checkpoint(tmp_path, name, prefix):
    state = build_backbone(name, 3, 32, None).state_dict()
    tensors = {prefix + key: value for key, value in state.items()} | {"loss.weight": torch.ones(3)}
    tensors = {key: value for key, value in tensors.items() if prefix != "module." or "loss" not in key}
    torch.save({"state_dict": tensors, "epoch": 7, "hyper_parameters": {"lr": 0.1}}, tmp_path / "last.ckpt")
    network = build_backbone(name, 3, 32, tmp_path / "last.ckpt")
    torch.testing.assert_close(network.state_dict(), state, rtol=0, atol=0)
    assert network.has_loaded_head and not build_backbone(name, 2, 32, tmp_path / "last.ckpt").has_loaded_head


def test_two_networks_in_a_checkpoint_are_not_guessed_between(tmp_path):
    state = timm.create_model("test_resnet").state_dict()
    torch.save(
        {f"{who}.{key}": state[key] for who in ("student", "teacher") for key in state}, tmp_path / "w.pt"
    )
    with pytest.raises(ContractError, match="student, teacher"):
        build_backbone("test_resnet", 2, 32, tmp_path / "w.pt")


def test_a_network_is_found_under_any_name_if_it_is_the_only_one(tmp_path):
    optimiser = torch.optim.Adam([torch.zeros(2, 2)]).state_dict()
    content = {
        "loss": torch.ones(()),
        "optimizer": optimiser,
        "model_state_dict": {"module.weight": STATE["weight"]},
    }
    torch.save(content, tmp_path / "one.pt")
    assert is_the_state(tmp_path / "one.pt")
    torch.save(content | {"critic": STATE}, tmp_path / "two.pt")
    with pytest.raises(ContractError, match="model_state_dict, critic"):
        read_state(tmp_path / "two.pt")


def test_a_checkpoints_code_is_not_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"state_dict": STATE, "callback": Toucher()}, tmp_path / "w.pt")
    with pytest.raises(ContractError, match="save the tensors alone"):
        read_state(tmp_path / "w.pt")
    assert not (tmp_path / "ran").exists()


def test_torchvisions_published_densenet_and_googlenet_load(tmp_path):
    dense = torchvision.models.densenet121().state_dict()
    for part in ("norm1", "norm2", "conv1", "conv2"):  # The published file's spelling.
        dense = {key.replace(f".{part}.", f".{part[:4]}.{part[4]}."): value for key, value in dense.items()}
    google = torchvision.models.googlenet(init_weights=False).state_dict()
    for name, state in {"densenet121": dense, "googlenet": google}.items():
        torch.save(state, tmp_path / name)
        network = build_backbone(f"torchvision/{name}", 2, 64, tmp_path / name)
        assert torch.equal(next(network.parameters()), next(iter(state.values())))
        assert network.train()(torch.zeros(2, 3, 64, 64)).shape == (2, 2)


def test_a_finished_models_head_is_never_refitted_in_silence(tmp_path):
    torch.save(
        state := timm.create_model("test_resnet", num_classes=2).state_dict(), file := tmp_path / "w.pt"
    )
    theirs = {
        "backbone": "test_resnet",
        "weights": str(file),
        "weights_file": file,
        "epochs": 0,
        "freeze": True,
    }
    with pytest.raises(ContractError, match="zoo evaluate"):
        fitted(zoo.BackboneMethod, tmp_path / "trap", probe=True, **theirs)
    kept, _ = fitted(zoo.BackboneMethod, tmp_path / "kept", probe=False, **theirs)
    probed, _ = fitted(zoo.BackboneMethod, tmp_path / "probed", probe=True, tuned_stages=0, **theirs)
    assert [torch.equal(each.network.fc.weight, state["fc.weight"]) for each in (kept, probed)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("resnet_18", "'resnet18'"),
        ("qqqq", "no model"),
    ],
)
def test_an_unknown_name_gets_a_few_near_ones(name, words):
    with pytest.raises(zoo.InputError, match=words) as raised:
        backbone_weights(name)
    assert len(str(raised.value)) < 200
