"""Re-identification."""

import pickle
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from brownian import Detector, reid


def person(who: int, camera: int) -> np.ndarray:
    """Four bands of colour, in each camera's own light and noise."""
    clothes = np.random.default_rng(who).integers(20, 200, (4, 1, 3)).repeat(24 + camera, axis=0).repeat(40, axis=1)
    noise = np.random.default_rng([who, camera]).integers(0, 20, clothes.shape)
    return np.asarray(clothes * (1 + 0.1 * camera) + noise, np.uint8)


def test_detected_people_are_found_again_in_another_frame(street: np.ndarray) -> None:
    detector, gallery = Detector.people(), reid.Gallery()
    people = detector.detect(street)
    gallery.add(people[people.boxes[:, 0].argsort()].crops(street), ["left", "middle", "right"], camera="door")
    later = np.roll(street, 3, axis=1)[..., ::-1]
    again = detector.detect(later, "bgr")
    matches = gallery.rank(again[again.boxes[:, 0].argsort()].crops(later))
    assert [(best.place, best.source) for best, _, _ in matches] == [(0, "left"), (1, "middle"), (2, "right")]
    gallery.remove("left", "right")
    assert gallery.sightings == [{"source": "middle", "camera": "door"}]


def test_a_trained_model_and_its_gallery_survive_files_and_pickles(tmp_path: Path) -> None:
    for who in range(12):
        for camera in (1, 2):
            PIL.Image.fromarray(person(who, camera)).save(tmp_path / f"{who + 1:04}_c{camera}_0.png")
    assert reid.evaluate(tmp_path, trials=1)["rank_1"] > 0.6
    assert reid.evaluate(tmp_path, np.arange(24) // 2, [1, 2] * 12, method="colour")["queries"] == 24
    reid.Model.train(tmp_path).save(tmp_path / "model")
    model, queries = reid.Model.load(tmp_path / "model"), [person(who, 2) for who in (21, 20)]
    assert model.is_trained and model.method == "hierarchical"
    for who in (20, 21):
        gallery = reid.Gallery(model)
        gallery.add_shots([person(who, 0), person(who, 1)], who)
        gallery.save(tmp_path / "gallery", append=True)
    gallery = reid.Gallery.load(tmp_path / "gallery", model)
    assert [matches[0].source for matches in gallery.rank(queries)] == ["21", "20"]
    assert pickle.loads(pickle.dumps(gallery)).rank(queries) == gallery.rank(queries)
    with pytest.raises(ValueError, match="hierarchical model.*untrained colour|untrained colour.*hierarchical model"):
        reid.Gallery.load(tmp_path / "gallery", reid.Model.untrained("colour"))


def test_bad_crops_and_labels(tmp_path: Path) -> None:
    gallery, crops = reid.Gallery(), [person(1, 1), person(2, 1)]
    with pytest.warns(UserWarning, match="gone.png"):
        gallery.add([*crops, tmp_path / "gone.png"])
    assert [entry["source"] for entry in gallery.sightings] == ["0", "1"]
    with pytest.raises(ValueError, match="gone.png"):
        gallery.rank([tmp_path / "gone.png"])
    with pytest.raises(TypeError, match="uint8"):
        gallery.rank([crops[0] / 255])
    with pytest.raises(ValueError, match="in a list"):
        gallery.rank(crops[0])
    with pytest.raises(ValueError, match="1 names for 2 entries"):
        gallery.add(crops, ["a"])
    with pytest.raises(TypeError, match="people"):
        reid.Model.train(crops)


def test_a_default_name_is_never_given_twice(street: np.ndarray) -> None:
    gallery, crops = reid.Gallery(), [street[200:328, x : x + 64] for x in range(0, 500, 100)]
    gallery.add(crops[:3])
    gallery.remove("0")
    gallery.add(crops[3:])
    assert [seen["source"] for seen in gallery.sightings] == ["1", "2", "3", "4"]
    gallery.add(crops[:1], [70])
    gallery = pickle.loads(pickle.dumps(gallery))
    for crop in crops[:2]:
        gallery.add([crop])
    assert [seen["source"] for seen in gallery.sightings[4:]] == ["70", "71", "72"]
    assert gallery.subtracted == 0


def test_a_wrong_model_or_count_is_named() -> None:
    with pytest.raises(TypeError, match="reid.Model"):
        reid.Gallery("site.model")  # type: ignore[arg-type]
    with pytest.raises(ValueError, match="top cannot be -1"):
        reid.Gallery().rank([person(0, 0)], top=-1)


def test_evaluate_model_on_its_training_crops_raises() -> None:
    crops = [person(index // 2, index % 2) for index in range(16)]
    people = np.arange(16) // 2
    model = reid.Model.train(crops, people, [0, 1] * 8, method="colour")
    with pytest.raises(ValueError, match="was trained on"):
        reid.evaluate(crops, people, [0, 1] * 8, model=model)


def test_evaluate_layout_decides_whether_person_0_is_a_distractor(tmp_path: Path) -> None:
    for index in range(8):
        PIL.Image.fromarray(person(index // 2, index % 2)).save(tmp_path / f"{index // 2:04}_c{index % 2}_0.png")
    model = reid.Model.untrained("colour")
    with_person_0 = reid.evaluate(tmp_path, layout="names", model=model, trials=1)
    without_person_0 = reid.evaluate(tmp_path, layout="names-with-distractors", model=model, trials=1)
    assert (with_person_0["queries"], without_person_0["queries"]) == (8, 6)
