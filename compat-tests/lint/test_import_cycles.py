"""What scripts/import_cycles.py counts as an import."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/import_cycles.py"

# `a.rs` imports `b/inner.rs`, so the crate has a cycle if that file imports `a.rs`.
CRATE = {
    "lib.rs": "mod a; mod b; pub use a::{A, A as Renamed, made};",
    "a.rs": "use crate::b::B; pub struct A(B); pub fn made() {} generate!(Generated);",
    "b/mod.rs": "mod inner; pub(crate) use inner::B; use crate::Renamed as Private;",
}


def check(crate, inner):
    for name, text in {**CRATE, "b/inner.rs": f"pub struct B;\n{inner}"}.items():
        file = crate / "src" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return subprocess.run([sys.executable, SCRIPT, crate], capture_output=True, text=True)


@pytest.mark.parametrize(
    "inner",
    [
        "use crate::a::A;",
        "use crate::{b::{self}, Renamed as _};",
        "use super::Private;",
        "use crate::a::Generated;",
        "use crate::*; fn f(_: A) {}",
        "use crate::a; fn f() { a::made() }",
        "pub use crate::A; fn f(_: A) {}",
        "fn f<'a>(_: &'a u8) { let _ = '\"'; super::super::made() }",
        "mod nested { use super::super::super::A; }",
        "#[cfg(test)] mod tests {} use crate::A;",
    ],
)
def test_a_cycle_is_reported_with_its_files(tmp_path, inner):
    result = check(tmp_path, inner)
    assert result.returncode == 1
    assert "src/a.rs uses B from src/b/inner.rs" in result.stdout
    assert "from src/a.rs" in result.stdout


@pytest.mark.parametrize(
    "inner",
    [
        "pub use crate::A;",
        "use crate::*;",
        "/// See [`crate::A`].\nfn f() {}",
        'const TEXT: [&str; 2] = ["crate::A", r#"" crate::A"#];',
        "#[cfg(test)] mod tests { use crate::A; }",
        "#[cfg(test)] fn f<T, U>(_: crate::A) {}",
    ],
)
def test_re_exports_comments_strings_and_tests_are_no_imports(tmp_path, inner):
    result = check(tmp_path, inner)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
