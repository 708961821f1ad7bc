"""The manual and the examples do what they say."""

import re
import runpy
import shlex

import pytest

import torchq as tq

from support.commands import ROOT, call

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


COMMANDS = {
    line: shlex.split(re.sub(r"^(torchq|python run.py)", "", line), comments=True)
    for page in PAGES
    for block in blocks(page, "sh")
    for line in block.splitlines()
    if re.match(r"(torchq|python run.py) ", line) and not re.search("resume=|launcher=|online|--help", line)
}


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_prints_what_its_comments_say(page, checkout):
    code = "\n".join(blocks(page, "python"))
    printed = []
    names = {"__name__": "__main__", "print": lambda *values: printed.append(" ".join(map(str, values)))}
    exec(compile(code, page.name, "exec"), names)
    assert printed == re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE) != []


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_leaves_a_report_for_each_job(line, checkout, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.touch())  # the slow part
    arguments = [argument for argument in COMMANDS[line] if not argument.startswith(("steps=", "runs="))]
    jobs = 1
    for argument in arguments if "-m" in arguments else ():
        jobs *= argument.count(",") + 1
    assert call("wandb.mode=disabled", "steps=200", "runs=4", *arguments) is None
    assert sum("gamma" in report.read_text("utf-8") for report in checkout.rglob("report.html")) == jobs


def test_the_reference_is_current():
    names = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))
    assert names["PAGE"].read_text("utf-8") == names["page"](), "run make reference"


def test_every_link_leads_to_a_file():
    links = [
        (page, target) for page in PAGES for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", ["architecture.md", "new-rule.md"])
def test_every_source_file_that_a_page_names_exists(page):
    named = set(re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / page).read_text("utf-8")))
    files = [f"/{path.relative_to(ROOT)}" for folder in ("torchq", "tests") for path in (ROOT / folder).rglob("*.py")]
    assert named
    assert {name for name in named if not any(file.endswith(f"/{name}") for file in files)} == set()


@pytest.fixture(scope="module")
def inventory():
    return runpy.run_path(str(ROOT / "examples" / "inventory.py"))


def test_the_inventory_example_finds_the_optimal_policy(inventory):
    assert inventory["history"]["optimal"][-1] > 0.9


def test_the_inventory_example_finds_the_average_cost(inventory):
    assert inventory["agent"].average_reward().mean() == pytest.approx(inventory["exact"].average, abs=0.01)


def test_the_maintenance_example_replaces_a_broken_machine_and_runs_a_new_one(capsys):
    runpy.run_path(str(ROOT / "examples" / "maintenance.py"))
    assert {"new: run", "broken: replace"} <= set(capsys.readouterr().out.splitlines())


def test_the_taxi_example_learns_the_best_value():
    names = runpy.run_path(str(ROOT / "examples" / "taxi.py"))
    assert names["learned"] == pytest.approx(float(names["mdp"].start @ tq.solve(names["mdp"], 0.99).v))


def test_the_lead_time_example_beats_the_best_base_stock_rule():
    names = runpy.run_path(str(ROOT / "examples" / "lead_time.py"), run_name="__main__")
    assert names["learned"] < names["simple"]


def test_the_queue_example_beats_the_shortest_queue_rules():
    names = runpy.run_path(str(ROOT / "examples" / "queue_network.py"), run_name="__main__")
    assert names["learned"] < min(names["simple"].values())
