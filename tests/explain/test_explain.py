import json

import pytest

import curate
from builders import articles, build

TEXTS = articles(30)
ROWS = [{"text": text, "url": f"https://site.example/{index}"} for index, text in enumerate([*TEXTS, TEXTS[0]])]
ROWS += [{"text": "Too \x1b[31m[bold]short", "url": f"https://stub.example/{index}"} for index in range(25)]
STEPS = ["gopher_quality", "exact_dedup"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return build(tmp_path_factory.mktemp("it's [odd]"), STEPS, ROWS)


def test_why_gives_the_value_and_threshold_and_crawled_text_stays_text(cli, corpus):
    shown = cli("why", corpus.path, "stub.example/3/").stdout
    assert "dropped by gopher_quality as gopher_short_doc: " in shown and " < 50" in shown
    assert "Too \\x1b[31m[bold]short" in shown and "\x1b" not in shown


def test_why_shows_the_survivor_beside_a_duplicate(cli, corpus):
    (fate,) = json.loads(cli("why", corpus.path, "d30", "--json").stdout)
    assert (fate["reason"], fate["survivor"]["id"], fate["survivor"]["kept"]) == ("duplicate", "d0", True)
    assert fate["survivor"]["excerpt"] == fate["excerpt"] == TEXTS[0][:400]


def test_why_takes_its_argument_as_text_not_as_sql(corpus):
    with pytest.raises(curate.UserError, match="read no document"):
        curate.why(corpus, "x' OR '1'='1")


def test_why_tries_every_step_on_a_file(cli, corpus, tmp_path):
    (tmp_path / "note.txt").write_text("Ask anna@mail.org about it.")
    (trial,) = curate.try_pipeline(["gopher_quality", "pii", "minhash"], tmp_path / "note.txt")
    rules, pii, dedup = trial.steps
    assert not trial.kept and "gopher_short_doc" in rules.reasons
    assert pii.characters_changed == 4 and dedup.needs_corpus and trial.text == "Ask email@example.com about it."
    assert "DROPS" in cli("why", corpus.path, tmp_path / "note.txt").stdout


def test_sql_sees_the_kept_and_the_dropped(cli, corpus):
    query = "SELECT (SELECT count(*) FROM documents WHERE split = 'train') AS kept, count(*) AS gone FROM dropped"
    assert json.loads(cli("sql", corpus.path, query, "--json").stdout) == [{"kept": 30, "gone": 26}]
    assert "\x1b" not in cli("sql", corpus.path, "SELECT excerpt FROM dropped").stdout
    assert "The views are" in cli("sql", corpus.path, "FROM docs", status=2).stderr


def test_diff_groups_changed_fates_by_rule(cli, corpus, tmp_path):
    other = build(tmp_path, [{"keep": "id != 'd1'"}, lambda id: "edited" if id == "d2" else None], ROWS[:-1])
    difference = curate.diff(corpus, other)
    assert difference.unchanged == 28
    assert {(change.before, change.after): change.documents for change in difference.changes} == {
        ("gopher_quality: gopher_short_doc", "kept"): 24,
        ("gopher_quality: gopher_short_doc", "not read"): 1,
        ("exact_dedup: duplicate", "kept"): 1,
        ("kept", "keep: condition"): 1,
        ("kept", "kept with other text"): 1,
    }
    assert "28 documents changed fate" in cli("diff", corpus.path, other.path).stdout


def test_the_closing_table_points_out_a_heavy_rule_in_plain_text(cli, corpus, tmp_path):
    (tmp_path / "p.yaml").write_text(json.dumps({"steps": STEPS}))
    cli("run", tmp_path / "p.yaml", "--input", corpus.path, "--out", tmp_path / "clean")
    result = cli("run", tmp_path / "p.yaml", "--input", f"{corpus.path}-input", "--out", tmp_path / "out", "--json")
    assert "look: gopher_quality drops 45%" in result.stderr and "\x1b" not in result.stderr
    assert json.loads(result.stdout)["steps"][1]["dropped"] == {"gopher_short_doc": 25}
