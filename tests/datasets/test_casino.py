import hashlib
import json
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest

from interperception.datasets import _casino, fetch_casino
from interperception.features import BigFive


def test_the_published_corpus(shared):
    folder = shared / "data/casino"
    X, y = fetch_casino(folder, keep=["split"])
    assert y.value_counts().sort_index().tolist() == [83, 169, 174, 643, 991]
    assert sorted(set(X["perceiver"])) == [f"p{i:03}" for i in range(1, 847)]
    assert not {"liking", "satisfaction", "points"} & set(X)
    traits = BigFive("scores", "target", scale=False).fit_transform(X)
    for chat in json.loads((folder / "casino_valid.json").read_bytes()):
        rows = np.flatnonzero(X["conversation"] == str(chat["dialogue_id"]))
        sides = list(chat["participant_info"])
        for row, own, other in zip(rows, sides, sides[::-1], strict=True):
            perceiver, target = (chat["participant_info"][n] for n in (own, other))
            turns = [t for t in chat["chat_logs"] if t["id"] == other and not t["task_data"]]
            assert X["excerpt"][row].utterances("target").text.tolist() == [
                t["text"] for t in turns
            ]
            assert traits[row, 3] == 8 - target["personality"]["big-five"]["emotional-stability"]
            assert (y[row] == 5) == (perceiver["outcomes"]["opponent_likeness"] == "Extremely like")
            assert X["split"][row] == "valid"


def side(age, liking):
    traits = (
        "extraversion agreeableness conscientiousness emotional-stability openness-to-experiences"
    )
    return {
        "outcomes": {"points_scored": 1, "satisfaction": "Undecided", "opponent_likeness": liking},
        "demographics": {"age": age},
        "personality": {"svo": "proself", "big-five": dict.fromkeys(traits.split(), 2)},
    }


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder with a made-up corpus of one chat, which a local server offers as CaSiNo."""
    folder = tmp_path / "served"
    folder.mkdir()
    chat = {
        "dialogue_id": 0,
        "participant_info": {"a": side(20, "Slightly like"), "b": side(30, "Extremely dislike")},
        "chat_logs": [{"id": "a", "text": "Hi"}, {"id": "b", "text": "No"}],
    }
    content = json.dumps([chat]).encode()
    (folder / "casino_train.json").write_bytes(content)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_casino, "_URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(
        _casino, "_SHA256", {"casino_train.json": hashlib.sha256(content).hexdigest()}
    )
    yield folder
    server.shutdown()
    server.server_close()


def test_files_are_downloaded_once(served, tmp_path):
    assert fetch_casino(tmp_path / "new/home")[1].tolist() == [4, 1]
    (served / "casino_train.json").unlink()
    assert fetch_casino(tmp_path / "new/home", y="satisfaction")[1].tolist() == [3, 3]
    with pytest.raises(OSError, match=r"Could not download .* save it as"):
        fetch_casino(tmp_path / "other")


def test_a_corrupt_download_is_not_kept(served, tmp_path):
    (served / "casino_train.json").write_text("[]")
    with pytest.raises(ValueError, match="SHA256"):
        fetch_casino(tmp_path / "home")
    assert not list((tmp_path / "home").iterdir())


def test_a_changed_file_is_neither_used_nor_overwritten(served, tmp_path):
    (tmp_path / "casino_train.json").write_text("[]")
    with pytest.raises(ValueError, match="not the published file"):
        fetch_casino(tmp_path)
    assert (tmp_path / "casino_train.json").read_text() == "[]"
