import os


def test_the_tour_needs_no_key_says_it_is_scripted_and_leaves_nothing(project, home, monkeypatch):
    (scratch := home / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    tour = project.deep("demo").out
    assert "scripted" in tour.splitlines()[0]
    assert tour.index("FAILED") < tour.index("// 100") < tour.index("Both tests pass") < tour.index("/rewind")
    assert sorted(os.listdir(home)) == ["project", "scratch"] and not os.listdir(scratch) + os.listdir(project.root)
