#!/usr/bin/env bash
# Install or upgrade Sightlist from this checkout, with pinned dependencies.
# Usage: deploy/install.sh VENV [EXTRA[,EXTRA...] [UV_PIP_INSTALL_OPTION...]]
#   deploy/install.sh /opt/sightlist cuda13,postgres
# With a CUDA extra on x86-64, faiss-gpu replaces faiss-cpu. Both own the `faiss` package, and an
# extra cannot remove a dependency, so pip alone would unpack one over the other.
set -euo pipefail
umask 022 # the service's user must be able to read the result
venv=$(realpath --canonicalize-missing "${1:?usage: install.sh VENV [EXTRA,...]}")
extras=${2:-}
uv_options=("${@:3}")
checkout=$(realpath "$(dirname "$0")/..")

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

faiss_package=faiss-cpu conflicting_package=faiss-gpu
python_options=(--python "$(cat "$checkout/.python-version")")
known_extras=$(sed -n '/^\[project.optional-dependencies\]/,/^\[/s/^\([a-z0-9]*\) = .*/\1/p' \
    "$checkout/pyproject.toml" | xargs)
gpu_extra=
for extra in ${extras//,/ }; do
    [[ " $known_extras " == *" $extra "* ]] || fail "unknown extra '$extra'; use: $known_extras"
    [[ $extra == cuda* || $extra == jetson ]] || continue
    [[ -z $gpu_extra ]] || fail "the extras '$gpu_extra' and '$extra' exclude each other"
    gpu_extra=$extra
done
if [[ $gpu_extra == jetson ]]; then
    # JetPack installs TensorRT for the system's Python only.
    python_options=(--python /usr/bin/python3 --system-site-packages)
elif [[ $gpu_extra && $(uname -m) == x86_64 ]]; then
    faiss_package=faiss-gpu conflicting_package=faiss-cpu
fi
export PATH=$PATH:/usr/local/cuda/bin # sudo resets PATH
[[ -z $gpu_extra ]] || command -v nvcc > /dev/null ||
    fail "the extra '$gpu_extra' compiles pycuda: install the CUDA toolkit and put nvcc on PATH"

temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"
if ! command -v uv > /dev/null; then
    python3 -m venv uv
    uv/bin/pip install --quiet uv
    PATH=$temporary_directory/uv/bin:$PATH
fi
export UV_SYSTEM_CERTS=${UV_SYSTEM_CERTS:-true} UV_COMPILE_BYTECODE=true UV_LINK_MODE=copy
# A downloaded interpreter must not be in root's home directory, which the service cannot read.
export UV_PYTHON_INSTALL_DIR=$venv-python
[[ -x $venv/bin/python ]] || uv venv --seed --no-project "${python_options[@]}" "$venv"
export VIRTUAL_ENV=$venv

# uv splits these options' values at spaces, so refer to the files by relative paths.
cp "$checkout/constraints.txt" "$checkout/deploy/constraints-gpu.txt" .
echo "$conflicting_package" > excludes.txt
install=(uv pip install -c constraints.txt -c constraints-gpu.txt "${uv_options[@]}")
"${install[@]}" --excludes excludes.txt --reinstall-package sightlist \
    "$checkout${extras:+[$extras]}" "$faiss_package"
if uv pip show --quiet faiss-cpu && uv pip show --quiet faiss-gpu; then
    uv pip uninstall "$conflicting_package" # this deletes files of $faiss_package too
    "${install[@]}" --reinstall --no-deps "$faiss_package"
fi
