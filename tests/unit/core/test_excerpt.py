"""A plug-in's key follows the code that it needs, and no other code in its file."""

import sys

import pytest

from simon.core.errors import SimonError
from simon.core.plugins.excerpt import excerpt_for
from simon.core.plugins.plugin import Plugin
from simon.core.plugins.source import find_code

IDEAS = '''
"""My ideas."""
import functools
import math, json
from os.path import basename, dirname
from helper import double


SIZE = 3
TEMPERATURE = 0.5
TABLE = {}
TABLE["offset"] = 1
WEIGHTS = [7]


def scale(x):
    return double(x) * SIZE + TABLE["offset"]


def view(x):
    return math.floor(scale(x)) + len(basename("a/b"))


@functools.cache
def loss(x):
    from other import triple

    return triple(x) / TEMPERATURE + WEIGHTS[0] + len(dirname("a/b"))


if __name__ == "__main__":
    print(view(1), loss(2))
'''


@pytest.fixture
def root(tmp_path):
    (tmp_path / "ideas.py").write_text(IDEAS)
    (tmp_path / "helper.py").write_text("def double(x): return 2 * x")
    (tmp_path / "other.py").write_text("def triple(x): return 3 * x")
    return tmp_path


def load(root, name):
    return Plugin("view", name, excerpt_for(root, name).code)


def keys(root):
    return {name: excerpt_for(root, f"ideas:{name}").key for name in ("view", "loss")}


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("ideas.py", "TEMPERATURE = 0.5", "TEMPERATURE = 0.1", {"loss"}),
        ("ideas.py", "/ TEMPERATURE", "* TEMPERATURE", {"loss"}),
        ("ideas.py", "[7]", "[8]", {"loss"}),
        ("ideas.py", "SIZE = 3", "SIZE = 4", {"view"}),
        ("ideas.py", "double(x) *", "double(x) +", {"view"}),
        ("ideas.py", "import basename,", "import normpath as basename,", {"view"}),
        ("ideas.py", '"offset"] = 1', '"offset"] = 2', {"view", "loss"}),
        ("helper.py", "2 *", "5 *", {"view", "loss"}),
        ("other.py", "3 *", "5 *", {"loss"}),
        ("ideas.py", "import math, json", "import math, json, re\nimport statistics", set()),
        ("ideas.py", '"""My ideas."""', '"""Ours."""\n# A note.\n\ndef new(x): return x', set()),
        ("ideas.py", "print(view(1)", "print(view(5)", set()),
        ("ideas.py", "\n", "\r\n", set()),
    ],
)
def test_an_edit_changes_the_keys_of_the_plugins_that_it_reaches(root, file, old, new, changed):
    before = keys(root)
    text = (root / file).read_text()
    edited = text.replace(old, new)
    assert edited != text
    (root / file).write_bytes(edited.encode())
    assert {name for name, key in keys(root).items() if key != before[name]} == changed


def test_the_excerpt_computes_what_the_whole_file_does(root):
    assert load(root, "ideas:view")(5) == 32
    assert load(root, "ideas:loss")(5) == 38


@pytest.mark.parametrize(
    "source",
    [
        "R = []\ndef add(f): R.append(f)\n@add\ndef f(): return VALUE\ndef view(): return R[0]()",
        "R = []\ndef fill(): R.append(VALUE)\ndone = fill()\ndef view(): return R[0]",
        "R = []\nfor n in [VALUE]: R.append(n)\ndef view(): return R[0]",
        "n = 0\nn += VALUE\ndef view(): return n",
        "def view(): return 0\ndef view(): return VALUE",
        "class A: pass\nclass B(A): n = VALUE\ndef view(): return A.__subclasses__()[0].n",
        "def f(): return VALUE\ndef view(): return globals()['f']()",
        "import sys\ndef f(): return VALUE\ndef view(): return sys.modules[__name__].f()",
        "m = 0; n = VALUE\ndef view(): return n",
        "n = VALUE\ndef view():\n    import back\n    return back.read()",
        "import shared\nshared.n = VALUE\ndef view(): return shared.n",
        "import shared\nignored = setattr(shared, 'n', VALUE)\ndef view(): return shared.n",
        "def fill():\n    global n\n    n = VALUE\nok = fill()\ndef view(): return n",
        "from functools import partial\ndef f(n): return n\nview = partial(f, VALUE)",
    ],
)
def test_code_that_is_reached_indirectly_is_run_and_is_in_the_key(tmp_path, source):
    (tmp_path / "back.py").write_text("import ideas\ndef read(): return ideas.n")
    (tmp_path / "shared.py").write_text("n = 0")
    seen = set()
    for value in (1, 2):
        (tmp_path / "ideas.py").write_text(source.replace("VALUE", str(value)))
        assert load(tmp_path, "ideas:view")() == value
        seen.add(excerpt_for(tmp_path, "ideas:view").key)
    assert len(seen) == 2


@pytest.mark.parametrize("name", ["ideas.views:view", "ideas:view"])
def test_in_a_package_only_the_imported_files_count(tmp_path, name):
    (package := tmp_path / "ideas").mkdir()
    exported = "from .views import view" if name == "ideas:view" else ""
    (package / "__init__.py").write_text(exported)
    (package / "views.py").write_text("from .sizes import SIZE\ndef view(): return SIZE")
    (package / "sizes.py").write_text("SIZE = 1")
    (package / "losses.py").write_text("def loss(): return 1")
    before = excerpt_for(tmp_path, name).key
    (package / "losses.py").write_text("def loss(): return 2")
    assert excerpt_for(tmp_path, name).key == before
    (package / "sizes.py").write_text("SIZE = 2")
    assert excerpt_for(tmp_path, name).key != before
    assert load(tmp_path, name)() == 2


def test_a_notebooks_own_import_is_left_alone(root, monkeypatch):
    whole = object()
    monkeypatch.setitem(sys.modules, "ideas", whole)
    assert load(root, "ideas:view")(5) == 32
    assert sys.modules["ideas"] is whole
    assert "helper" not in sys.modules


def test_faults_name_the_file_and_the_line_that_the_user_sees(root):
    with pytest.raises(SimonError, match=r"The view ideas:view fails: TypeError.*ideas\.py, line 17\)"):
        load(root, "ideas:view")("text")
    with pytest.raises(SimonError, match=r"does not define veiw\. Did you mean view"):
        excerpt_for(root, "ideas:veiw")
    (root / "ideas.py").write_text("import absent_library\ndef view(): pass")
    with pytest.raises(SimonError, match=r"cannot be imported.*absent_library.*line 1\)"):
        load(root, "ideas:view")
    (root / "ideas.py").write_text("\ndef view(:")
    with pytest.raises(SimonError, match=r"ideas\.py, line 2"):
        excerpt_for(root, "ideas:view")


@pytest.mark.parametrize(
    ("helper", "imports"),
    [
        ("data.py", "from data import N"),
        ("clone/src/net.py", "import sys\nsys.path.append('clone/src')\nfrom net import N"),
        (
            "clone/net.py",
            "import sys, os\nsys.path.append(os.path.abspath('clone'))\nfrom net import N",
        ),
    ],
)
def test_a_helper_that_is_reached_in_another_way_is_in_the_key(tmp_path, monkeypatch, helper, imports):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "ideas.py").write_text(f"{imports}\ndef view(): return N")
    (tmp_path / helper).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / helper).with_name("old_script.py").write_text("print 'Python 2'")
    seen, seen_by_the_first_release = set(), set()
    for value in (1, 2):
        (tmp_path / helper).write_text(f"N = {value}")
        assert load(tmp_path, "ideas:view")() == value
        seen.add(excerpt_for(tmp_path, "ideas:view").key)
        seen_by_the_first_release.add(find_code(tmp_path, "ideas:view", as_first_release=True).key)
    assert (len(seen), len(seen_by_the_first_release)) == (2, 1)


@pytest.mark.parametrize(
    ("helper", "imports"),
    [
        ("data/tools.py", "import data.tools"),
        ("tools.py", "import importlib\nimportlib.import_module('tools')"),
    ],
)
def test_a_helper_that_cannot_be_in_the_key_is_refused(tmp_path, monkeypatch, helper, imports):
    monkeypatch.delitem(sys.modules, "data", raising=False)
    (tmp_path / "data").mkdir()
    (tmp_path / helper).write_text("")
    (tmp_path / "ideas.py").write_text(f"{imports}\ndef view(): pass")
    with pytest.raises(SimonError, match=f"an edit to {helper} would go unnoticed"):
        load(tmp_path, "ideas:view")
    sys.modules.pop("data", None)


def test_a_clone_in_the_workspace_does_not_hide_its_installed_package(tmp_path):
    (tmp_path / "json/src").mkdir(parents=True)
    (tmp_path / "json/src/setup.py").write_text("")
    assert load(tmp_path, "json:loads")("[1]") == [1]


def test_a_full_gpu_is_left_for_the_job_to_handle(tmp_path):
    (tmp_path / "ideas.py").write_text("def view(): raise RuntimeError('CUDA error: out of memory')")
    with pytest.raises(RuntimeError):
        load(tmp_path, "ideas:view")()
