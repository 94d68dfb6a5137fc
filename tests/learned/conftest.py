import pytest

from sorter.core.errors import SorterError
from sorter.core.faults import LEARNED_NOT_INSTALLED
from sorter.recognition.learned import weights


@pytest.fixture(autouse=True)
def model(request, monkeypatch):
    """The real weights, downloaded once into pytest's cache."""
    monkeypatch.setenv("SORTER_MODELS", str(request.config.cache.mkdir("models")))
    try:
        return weights.MODEL if weights.is_ready() else weights.fetch()
    except SorterError as error:
        if LEARNED_NOT_INSTALLED.cause in str(error) or weights.NO_DOWNLOAD in str(error):
            pytest.skip(str(error))
        raise
