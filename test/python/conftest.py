import pytest


@pytest.fixture(scope="session", autouse=True)
def cache_of_its_own(tmp_path_factory):
    """No test meets code that an earlier run has compiled."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIR_MLIR_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """The programs that graphs and operators compile during the test, as text."""
    from tir_mlir import _core

    texts, compile_object = [], _core.compile_object

    def record(text, *more):
        texts.append(text.decode())
        return compile_object(text, *more)

    monkeypatch.setenv("TIR_MLIR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(_core, "compile_object", record)
    return texts
