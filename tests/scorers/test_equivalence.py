import pytest

from judge.errors import CallFailed
from judge.scorers import equivalence
from judge.scorers.equivalence import equivalent


@pytest.mark.parametrize(
    ("answer", "reference", "same"),
    [
        ("0.5", r"\dfrac12", True),
        ("x = 3", "3", True),
        ("10000", "10{,}000", True),
        ("48", r"48^\circ", True),
        ("100", r"100\text{ square units}", True),
        ("B", r"\text{(B)}", True),
        (r"\sqrt{8}", r"2\sqrt2", True),
        ("(x+1)^2", "x^2+2x+1", True),
        ("1.1", r"1\frac{1}{10}", True),
        (r"(3, \pi/2)", r"\left( 3, \frac{\pi}{2} \right)", True),
        (r"\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}", r"\begin{pmatrix}0.5\\2\end{pmatrix}", True),
        ("(1,2)", "(2,1)", False),
        ("[1,2)", "(1,2)", False),
        ("0.333", r"\frac13", False),
        ("3.141593", r"\pi", False),
        ("5", r"5\text{ million}", False),
        ("-2", "2", False),
        ("52_9", "52_8", False),
        ("52_{8}", "52_8", True),
        ("2t", "2", False),
        ("5", "5m", False),
        ("3 g", "3", False),
        ("2t", "t+t", True),
        (r"5\text{m}", "5", True),
        (r"\pm 2", "2", False),
        (r"2 \text{ or } 3", "3", False),
        ("4:30 a.m.", r"\text{4:30 p.m.}", False),
        ("team", r"\text{meat}", False),
        ("", "", False),
    ],
)
def test_equivalence(answer, reference, same):
    assert equivalent(answer, reference) is same


def test_an_answer_is_never_run_as_code(tmp_path):
    assert not equivalent(f"open('{tmp_path}/made','w')", "x")
    assert not (tmp_path / "made").exists()


def test_an_endless_comparison_is_undecided_and_the_next_one_works(monkeypatch):
    monkeypatch.setattr(equivalence, "CPU_SECONDS", 0.3)
    with pytest.raises(CallFailed, match="undecided"):
        equivalent("9^{9^{9^{9}}}+x", r"\sqrt{3}")
    monkeypatch.undo()
    assert equivalent(r"\sqrt{27}", r"3\sqrt{3}")
