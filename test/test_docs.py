import re
import runpy
import shutil

import pytest
import yaml

from support import ROOT
from vpr_ros.nodes.parameters import NODES

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_reference_has_every_parameter():
    tool = runpy.run_path(str(ROOT / "tools" / "reference.py"))
    assert tool["FILE"].read_text() == tool["page"](), "run tools/reference.py"
    assert tool["ARGUMENTS_FILE"].read_text() == tool["launch_arguments"](), "likewise"


def test_the_parameter_file_holds_the_defaults():
    for node, section in yaml.safe_load((ROOT / "config" / "parameters.yaml").read_text()).items():
        kind = NODES[node.removeprefix("/**/")]
        assert kind.parse(section["ros__parameters"]).model_dump() == kind().model_dump()


def test_the_examples_of_the_library_page_run(street_map, dusk, tmp_path, monkeypatch, capsys):
    shutil.copytree(street_map, tmp_path / "demo" / "demo-map")
    shutil.copytree(dusk, tmp_path / "demo" / "synthetic-street" / "dusk")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), re.S)
    exec("\n".join(examples), {})
    assert capsys.readouterr().out.startswith("10 ") and len(examples) == 5


def test_rviz_shows_topics_of_the_reference():
    displays = yaml.safe_load((ROOT / "config" / "vpr.rviz").read_text())["Visualization Manager"][
        "Displays"
    ]
    reference = (ROOT / "docs" / "reference.md").read_text()
    for display in displays:
        kind = display["Class"].partition("/")[2]
        assert re.search(rf"`{display['Topic']['Value']}` \| `\w+/msg/{kind}", reference)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
