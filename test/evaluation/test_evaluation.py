import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import PLACES, STEP, refusal, vpr
from vpr_ros.common.camera import OPTICAL_IN_BODY
from vpr_ros.common.geometry import Pose
from vpr_ros.evaluation import metrics
from vpr_ros.mapping.build import build_map
from vpr_ros.sources.export import write_folder
from vpr_ros.sources.opening import open_source
from vpr_ros.sources.options import SourceOptions


@pytest.fixture
def evaluate(tmp_path):
    def run(*arguments):
        vpr("eval", *arguments, "--json", tmp_path / "figures.json")
        return json.loads((tmp_path / "figures.json").read_text())["methods"]

    return run


@given(st.lists(st.booleans(), min_size=1, max_size=30).filter(any))
def test_the_summary_equals_a_count_down_the_ranking(right):
    hits, ranks = np.cumsum(right), np.arange(1, len(right) + 1)
    precision, recall = np.append(1, hits / ranks), np.append(0, hits / hits[-1])
    perfect = (hits == ranks).sum() / hits[-1]
    area = (np.diff(recall) * (precision[1:] + precision[:-1]) / 2).sum()
    summary = metrics.summary(*metrics.curve(np.array(right), -ranks))
    assert summary == pytest.approx(
        {"auc": area, "ep": (right[0] + perfect) / 2, "recall@100p": perfect}
    )


def test_the_matrices_of_vpr_bench_give_its_recall(data, evaluate):
    files = sorted((data / "corridor" / "vpr_bench_scores").glob("*.npy"))
    methods = evaluate(*(f"--scores={file}" for file in files), "--tolerance", 2, "--paper-table")
    recalls = [methods[name]["recall@1"] for name in ("hog", "cohog", "calc", "netvlad")]
    assert recalls == pytest.approx([0.477, 0.622, 0.324, 0.676], abs=1e-3) and len(methods) == 14


@pytest.mark.parametrize("truth", ["pairs.csv", "matrix.png", "matrix.npy", "matrix.txt"])
def test_a_query_without_a_true_match_lowers_precision(truth, evaluate, tmp_path):
    np.save(tmp_path / "s.npy", [[0.8, 0, 0], [0, 0.7, 0], [0, 0, 0.9], [0.2, 0, 0.1]])
    matrix = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1]])
    (tmp_path / "pairs.csv").write_text(
        "\ufeffLoops;\r\nReference;Query\r\n0;0\r\n1;1\r\n\r\n2;3\r\n"
    )
    cv2.imwrite(str(tmp_path / "matrix.png"), matrix.astype(np.uint8) * 255)
    np.save(tmp_path / "matrix.npy", matrix)
    np.savetxt(tmp_path / "matrix.txt", matrix)
    figures = evaluate("--scores", tmp_path / "s.npy", "--truth", tmp_path / truth)["s"]
    assert (figures["recall@1"], figures["recall@5"], figures["ep"]) == (pytest.approx(2 / 3), 1, 0)


def test_truth_that_does_not_fit_is_refused(tmp_path):
    np.save(scores := tmp_path / "s.npy", np.eye(4, 3))
    (pairs := tmp_path / "pairs.csv").write_text("0,0\n1,3\n")
    assert "may not pair by index" in refusal("eval", "--scores", scores)
    assert "line 2: '3'" in refusal("eval", "--scores", scores, "--truth", pairs)
    np.save(scores, np.array([{}]))
    assert "nothing is unpickled" in refusal("eval", "--scores", scores)


def test_a_route_against_itself_sees_only_its_past(data, evaluate):
    images, truth = data / "office_loop" / "images", data / "office_loop" / "ground_truth.bmp"
    assert (
        evaluate(images, images, "--truth", truth, "--matcher", "single")["single+ncgm"]["recall@1"]
        > 0.9
    )


def test_geotags_in_names_have_a_radius_of_25_metres(day, evaluate, tmp_path):
    for part, norths in (("database", [0] * 4), ("queries", [24, 24, 24, 26])):
        (tmp_path / part).mkdir()
        for i, north in enumerate(norths):
            shutil.copy(
                day / f"{10 * i}.jpg",
                tmp_path / part / f"@{584000 + 100 * i}.5@{4477000 + north}@17@T@@@@@@@@@@@.jpg",
            )
    figures = evaluate("--dataset", "pitts30k", tmp_path, "--preset", "light")["hog"]
    assert figures["recall@1"] == 1 and figures["precision"][-1] == 0.75


def test_msls_has_a_heading_limit_and_no_panoramas(day, evaluate, tmp_path):
    for part, headings in (("database", [350, 350, 350]), ("query", [20, 40, 350])):
        (tmp_path / part / "images").mkdir(parents=True)
        raw, utm = [",key,lon,lat,ca,captured_at,pano"], [",key,easting,northing,night"]
        for i, heading in enumerate(headings):
            shutil.copy(day / f"{10 * i}.jpg", tmp_path / part / "images" / f"k{9 - i}.jpg")
            raw.append(f"{i},k{9 - i},0,0,{heading},2017-01-01,{i == 2}")
            utm.append(f"{i},k{9 - i},{100 * i},5,False")
        (tmp_path / part / "raw.csv").write_text("\n".join(raw))
        (tmp_path / part / "postprocessed.csv").write_text("\n".join(utm))
    figures = evaluate("--dataset", "msls", tmp_path, "--preset", "light")["hog"]
    assert figures["recall@1"] == 1 and figures["precision"][-1] == 0.5

    rows = ",key,all,d2n", "0,k9,True,False", "1,k8,False,True", "2,k7,True,True"
    (tmp_path / "query" / "subtask_index.csv").write_text("\n".join(rows))
    for subtask, names in (
        ("all", ["k9.jpg"]),
        ("d2n", ["k8.jpg"]),
        ("none", ["k9.jpg", "k8.jpg"]),
    ):
        source = open_source(tmp_path / "query", SourceOptions(subtask=subtask))
        assert [frame.name for frame in source.frames] == names


@pytest.mark.parametrize("header", ["", "query,reference\n"])
@pytest.mark.parametrize("first", ["n/a,2", "O,0", "#N/A,1", "1,", "?,?"])
def test_a_bad_first_row_of_truth_is_no_header(header, first, tmp_path):
    np.save(scores := tmp_path / "scores.npy", np.eye(4))
    (truth := tmp_path / "truth.csv").write_text(f"{header}{first}\n1,1\n2,2\n")
    assert f"line {1 + bool(header)}:" in refusal("eval", "--scores", scores, "--truth", truth)


def test_seasons_gets_a_submission_and_three_thresholds(light_map, day, evaluate, tmp_path):
    rows = (
        f"rear/{i}.jpg 1 0 0 0 {-STEP * i} {[0.1, 0.4, 3, 9][i % 4]} 0\n" for i in range(PLACES)
    )
    (truth := tmp_path / "truth.txt").write_text("".join(rows))
    submission = "--submission", tmp_path / "out.txt", "--name-prefix", "rear/"
    figures = evaluate(light_map, day, "--query-poses", truth, *submission)["hog"]
    assert [figures[key] for key in ("0.25m/2deg", "0.5m/5deg", "5m/10deg")] == [0.25, 0.5, 0.75]
    name, *values = (tmp_path / "out.txt").read_text().splitlines()[2].split()
    qw, qx, qy, qz, *shift = map(float, values)
    camera = Pose.of([*shift, qx, qy, qz, qw]).inverse()
    assert name == "rear/2.jpg"
    assert camera.travel(Pose.planar(3, 0, 0) @ Pose.of(OPTICAL_IN_BODY)) < 1e-9


def test_the_pose_that_is_scored_is_the_one_that_a_robot_gets(street, evaluate, tmp_path):
    """The queries lie half-way between places, 0.4 m from any pose that the map holds."""
    positions = 0.8 * np.arange(30)
    map = build_map(street.drive(positions), tmp_path / "map")
    queries = write_folder(street.drive(positions[:-1] + 0.4), tmp_path / "queries")
    rows = (f"{index}.jpg,{x + 0.4},0,0\n" for index, x in enumerate(positions[:-1]))
    (truth := tmp_path / "truth.csv").write_text("".join(rows))
    figures = evaluate(map.path, queries, "--query-poses", truth, "--matcher", "adaptive")
    assert figures["adaptive+ncgm"]["0.25m/2deg"] >= 0.7


def test_the_report_stands_alone_and_keeps_names_as_text(own_map, day, tmp_path):
    (folder := tmp_path / "<i>queries").mkdir()
    shutil.copy(day / "20.jpg", folder / "<img src=x onerror=alert(1)>.jpg")
    vpr("map", "label", own_map, 20, "<script>alert(1)</script>")
    vpr("eval", own_map, folder, "--tolerance", 0, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;img src=x" in page
    assert "<script" not in page and "<i>" not in page
    assert page.count("<img") == page.count('<img src="data:image/') == 6
