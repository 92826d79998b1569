#!/bin/sh
# Create or update a virtual environment with an editable install of this checkout.
# Usage, from the checkout's root: create-venv.sh VENV [PYTHON] [DEPENDENCY_GROUP]
set -eu
venv=$1 requested_python=${2:-} group=${3:-}
read -r default_version < .python-version
supported_versions=$(sed -n 's/^requires-python = "\(.*\)"/\1/p' pyproject.toml)

log() { echo "$*" >&2; }
fail() { log "$*"; exit 1; }

# In the checkout, pyenv's shims fail unless pyenv has the version in .python-version.
run_outside_checkout() (cd / && exec "$@")

get_version() { "$1" -c 'import sys; print(sys.version)' 2> /dev/null; }

is_supported() {
    "$1" -c 'import re, sys
low, high = [tuple(map(int, pair)) for pair in re.findall(r"(\d+)\.(\d+)", sys.argv[1])]
sys.exit(not low <= sys.version_info < high)' "$supported_versions" 2> /dev/null
}

get_pip_setting() {
    run_outside_checkout python3 -m pip config get "global.$1" 2> /dev/null || true
}

# Put a working uv on PATH. If there is none, install it with the pip of any python3.
ensure_uv() {
    export UV_SYSTEM_CERTS="${UV_SYSTEM_CERTS:-true}"
    if uv --version > /dev/null 2>&1; then return; fi
    uv_directory=$PWD/.tools/uv
    if ! "$uv_directory/bin/uv" --version > /dev/null 2>&1; then
        if run_outside_checkout python3 -m pip --version > /dev/null 2>&1; then
            set -- python3 -m pip install --upgrade --target "$uv_directory"
        elif run_outside_checkout python3 -m venv --clear "$uv_directory/venv" > /dev/null 2>&1; then
            set -- "$uv_directory/venv/bin/python" -m pip install --upgrade --target "$uv_directory"
        else
            fail "Install uv, or python3 with pip (apt install python3-pip), then run make again."
        fi
        log "Installing uv in .tools/uv."
        PIP_ROOT_USER_ACTION=ignore run_outside_checkout "$@" --quiet --only-binary uv uv
    fi
    PATH=$uv_directory/bin:$PATH
    # uv does not read pip's configuration, so pass it pip's package index and CA bundle.
    index_url=${PIP_INDEX_URL:-$(get_pip_setting index-url)}
    ca_bundle=${PIP_CERT:-$(get_pip_setting cert)}
    [ -z "$index_url" ] || export UV_DEFAULT_INDEX="${UV_DEFAULT_INDEX:-$index_url}"
    [ -z "$ca_bundle" ] || export SSL_CERT_FILE="${SSL_CERT_FILE:-$ca_bundle}"
}

# Print the path of an installed interpreter that matches $1: a version specifier, name or path.
find_python() {
    uv python find --system --no-project "$1" 2> /dev/null ||
        run_outside_checkout uv python find --system --no-project "$1" 2> /dev/null
}

# Print the path of the default version's interpreter, or else that of another supported version.
obtain_default_python() {
    if find_python "$default_version"; then return; fi
    log "Python $default_version is not installed: downloading it with uv."
    if uv python install --no-bin "$default_version" > /dev/null 2>&1; then
        find_python "$default_version"
    elif fallback=$(find_python "$supported_versions"); then
        log "The download failed: using $fallback."
        echo "$fallback"
    else
        fail "The download failed: install Python $default_version (python.org/downloads)," \
            "then run make again."
    fi
}

make_stamp() {
    echo "$PWD $requested_python $(get_version "$venv/bin/python")" |
        cat - pyproject.toml constraints.txt | cksum
}

stamp_file=$venv/.installed-${group:-runtime}
if [ -f "$stamp_file" ] && [ "$(cat "$stamp_file")" = "$(make_stamp)" ]; then exit; fi

ensure_uv
python=
if [ -n "$requested_python" ]; then
    if ! python=$(find_python "$requested_python") || ! is_supported "$python"; then
        fail "PYTHON=$requested_python is not a working Python $supported_versions:" \
            "omit it to use $default_version."
    fi
    if [ "$(get_version "$python")" = "$(get_version "$venv/bin/python")" ]; then python=; fi
elif ! is_supported "$venv/bin/python"; then
    python=$(obtain_default_python)
fi
if [ -n "$python" ]; then
    [ ! -e "$venv" ] || log "Replacing $venv, whose Python is missing or of another version."
    uv venv --quiet --clear --seed --no-project --python "$python" "$venv"
fi

log "Installing Sightlist${group:+ and the dependency group $group} in $venv" \
    "($("$venv/bin/python" --version))."
uv pip install --quiet --python "$venv/bin/python" --no-compile-bytecode \
    --constraint constraints.txt --editable . ${group:+--group "$group"}
make_stamp > "$stamp_file"
