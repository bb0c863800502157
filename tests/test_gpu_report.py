import gpu_report
import pytest
import torch


def test_a_machine_with_no_gpu_is_told_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit, match=r"finds no GPU|built without CUDA"):
        gpu_report.main([])


def test_a_failed_step_is_reported_and_the_next_still_runs(monkeypatch, tmp_path, capsys):
    steps = {"First": ["json.tool", str(tmp_path / "absent")], "Second": ["calendar", "2001", "2"]}
    monkeypatch.setattr(gpu_report, "steps_of", lambda *_: steps)
    assert gpu_report.main(["--device", "cpu", "--out", str(tmp_path / "report")]) == 1
    report = (tmp_path / "report").read_text()
    assert capsys.readouterr().out == report + "\n" and f"torch {torch.__version__}" in report
    for part in ("## First: failed with status", "No such file", "## Second: passed", "February 2001"):
        assert part in report
