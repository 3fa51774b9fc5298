from metaprobe.foundation.progress import progress
from metaprobe.geometry import compiling, kernels


def test_a_bar_says_compiling_only_while_a_kernel_is_compiled(monkeypatch, caplog):
    def double(value):
        return 2 * value

    double.__module__, remarks = kernels.__name__, []
    compiling._announce.cache_clear()
    with progress("merging") as bar:
        monkeypatch.setattr(bar, "set_postfix_str", lambda remark, refresh: remarks.append(remark))
        compiled = kernels.njit(double)
        assert compiled(2) == 4 and compiled(3) == 6
    assert remarks == ["compiling", ""] and caplog.text.count("Compiling the solvers") == 1
