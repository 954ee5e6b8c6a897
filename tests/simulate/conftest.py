import pytest

from svmcurves._simulate import trial


@pytest.fixture
def store(tmp_path):
    return tmp_path / "trials.db"


@pytest.fixture
def ran(monkeypatch):
    """The size and the number of each trial that this process runs."""
    ran, run_trial = [], trial.run_trial

    def recording(setting, n_samples, number):
        ran.append((n_samples, number))
        return run_trial(setting, n_samples, number)

    monkeypatch.setattr(trial, "run_trial", recording)
    return ran
