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

# Of the `dev` extra's modules most are never imported, so pip is not asked to compile them. These
# are compiled here, since the ledger's processes write no bytecode.
compile_what_is_used() {
    local modules="numpy, llvmlite.binding, z3, rich.console, mpmath"
    modules+=", pytest, hypothesis.strategies, crosshair.core_and_libs"
    PYTHONDONTWRITEBYTECODE= "$root/.venv/bin/python" -P -c "import $modules"
}

prepare() {
    local extras="${1:-}" bytecode=--compile python stamp wanted
    if [[ $extras == dev ]]; then
        bytecode=--no-compile
    fi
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
        "$bytecode" --constraint constraints.txt --editable ".${extras:+[$extras]}" >&2)
    if [[ $bytecode == --no-compile ]]; then
        compile_what_is_used
    fi
    echo "$wanted" >"$stamp"
}

# `from_conda_forge NAME PACKAGE...` installs the packages in .tools/NAME, unless they are there.
# A failure is only reported: whatever needs the tool decides whether it can do without.
from_conda_forge() {
    local prefix="$root/.tools/$1"
    shift
    if [[ "$(cat "$prefix/surak-installed" 2>/dev/null)" == "$prefix $*" ]]; then
        return
    fi
    if ! command -v micromamba >/dev/null; then
        echo "There is no micromamba to install $* with; going on without it." >&2
        return
    fi
    echo "Installing $* in $prefix" >&2
    rm -rf "$prefix"
    if micromamba create --quiet --yes --prefix "$prefix" \
        --override-channels --channel conda-forge "$@" >&2; then
        echo "$prefix $*" >"$prefix/surak-installed"
    else
        echo "$* could not be installed; going on without it." >&2
        rm -rf "$prefix"
    fi
}

# `from_debian PACKAGE...` installs those that are missing. It changes the machine, so it does that
# only as root or under CI.
from_debian() {
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    if ((${#missing[@]} == 0)); then
        return
    fi
    if ((EUID != 0)); then
        as_root=(sudo --non-interactive)
    fi
    if ! command -v apt-get >/dev/null || [[ $EUID != 0 && -z ${CI:-} ]]; then
        echo "Some tests need Debian's ${missing[*]}; going on without them." >&2
        return
    fi
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get -qq update >&2 &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install \
            --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "${missing[@]}" >/dev/null ||
        echo "${missing[*]} could not be installed; going on without them." >&2
}

# The tools that the tests need and pip does not have. Each is a line here, a line in `use_tools`
# and in tests/tools.py, and a row in surak_conformance/toolchain/table.py.
install_tools() {
    from_debian mesa-vulkan-drivers libvulkan1 glslang-tools spirv-tools oclgrind chromium g++ \
        clang-14 $(command -v npm >/dev/null || echo npm) &
    local debian=$!
    from_conda_forge rocm hip-runtime-amd=6.3
    from_conda_forge pocl pocl-cpu=7.1
    from_conda_forge lavapipe mesa-lavapipe=26
    wait "$debian"
}

use_tools() {
    if [[ -d $root/.tools/rocm ]]; then
        export ROCM_PATH="${ROCM_PATH:-$root/.tools/rocm}"
    fi
    if [[ -d $root/.tools/pocl ]]; then
        export OCL_ICD_VENDORS="${OCL_ICD_VENDORS:-$root/.tools/pocl/etc/OpenCL/vendors}"
    fi
}

# All that the tests need. pip and micromamba each wait on the network, so they run together.
prepare_for_tests() {
    install_tools &
    local tools=$!
    prepare dev
    wait "$tools"
    use_tools
}
