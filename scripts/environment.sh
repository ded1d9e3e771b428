# Sourced by the other scripts. `prepare [EXTRAS]` makes .venv and installs the project in it.

root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"

find_python() {
    local candidate
    for candidate in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Surak needs Python 3.11 or later. Install it, or name it in PYTHON." >&2
    return 1
}

prepare() {
    local extras="${1:-}" python stamp wanted
    stamp="$root/.venv/surak-installed-${extras:-base}"
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    if [[ -x $root/.venv/bin/python && "$(cat "$stamp" 2>/dev/null)" == "$wanted" ]]; then
        return
    fi
    echo "Installing Surak in $root/.venv" >&2
    if ! "$root/.venv/bin/python" -m pip --version >/dev/null 2>&1; then
        python="$(find_python)"
        "$python" -m venv --clear "$root/.venv"
    fi
    (cd "$root" && .venv/bin/python -m pip install --quiet --disable-pip-version-check \
        --constraint constraints.txt --editable ".${extras:+[$extras]}" >&2)
    echo "$wanted" >"$stamp"
}
