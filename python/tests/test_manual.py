"""The manual's page runs from top to bottom, in an empty folder."""

import doctest
import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_the_examples_run(write):
    text = PAGE.read_text()
    for body, name in re.findall(r"^```yaml\n(# (\S+)\n.*?)^```$", text, re.MULTILINE | re.DOTALL):
        write(name, body)
    assert "```python" not in text, "only pycon blocks are run"
    # A blank line ends an example's output, as the fence does for a reader.
    examples = doctest.DocTestParser().get_doctest(re.sub("(?m)^```$", "", text), {}, PAGE.name, str(PAGE), 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert outcome.attempted > 0
    assert outcome.failed == 0
