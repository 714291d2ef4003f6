import pytest

from runbell.app import daemon_control


@pytest.mark.parametrize(
    ("older", "newer"), [("1.0.0rc1", "1.0.0"), ("1.0.0rc2", "1.0.0rc10"), ("0.9.0", "0.10.0rc1")]
)
def test_a_release_candidate_comes_before_its_release(monkeypatch, older, newer):
    monkeypatch.setattr(daemon_control, "__version__", newer)
    assert daemon_control.is_older(older)
    monkeypatch.setattr(daemon_control, "__version__", older)
    assert not daemon_control.is_older(newer)
