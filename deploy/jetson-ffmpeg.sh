#!/usr/bin/env bash
# Add the decoders h264_nvmpi and hevc_nvmpi to Sightlist on Jetson Orin. Run it on the board:
#   sudo deploy/jetson-ffmpeg.sh /opt/sightlist
# It builds FFmpeg with the third-party jetson-ffmpeg patch, then PyAV against that, from pinned
# revisions and as an unprivileged user. Root only installs packages and copies the result.
set -euo pipefail
umask 022

NVMPI_COMMIT=64df5aa2eead76bfc749359481585dea1c582237
# n8.1.2. PyAV 19 does not compile against 8.0, and 9.0 removed AVCodec.pix_fmts, which the patch sets.
FFMPEG_COMMIT=38b88335f99e76ed89ff3c93f877fdefce736c13

fetch_commit() {
    local repository=$1 commit=$2 directory=$3
    git init --quiet "$directory"
    git -C "$directory" fetch --depth 1 "https://github.com/$repository.git" "$commit"
    git -C "$directory" checkout --quiet --detach "$commit"
}

# Leave the libraries in ./stage and PyAV's wheel in ./wheels. At run time they load from $prefix.
build_libraries() {
    local stage=$PWD/stage
    export PKG_CONFIG_PATH=$stage/lib/pkgconfig:$stage/share/pkgconfig LD_LIBRARY_PATH=$stage/lib
    export LDFLAGS=-Wl,-rpath,$prefix/lib
    fetch_commit Keylost/jetson-ffmpeg "$NVMPI_COMMIT" jetson-ffmpeg
    fetch_commit FFmpeg/FFmpeg "$FFMPEG_COMMIT" ffmpeg

    cmake -S jetson-ffmpeg -B nvmpi -DCMAKE_INSTALL_PREFIX="$stage" -DCMAKE_INSTALL_LIBDIR=lib
    make -C nvmpi -j"$(nproc)" install
    (cd jetson-ffmpeg && ./ffpatch.sh ../ffmpeg)
    (cd ffmpeg && ./configure --prefix="$stage" --enable-shared --disable-static --disable-programs \
        --enable-nvmpi --enable-gnutls --enable-gpl --enable-libx264)
    make -C ffmpeg -j"$(nproc)" install
    "$python" -m venv builder
    builder/bin/pip wheel --no-cache-dir --no-deps --no-binary av --wheel-dir wheels "av==$av_version"
}

venv=$(realpath "${1:?usage: jetson-ffmpeg.sh VENV}")
prefix=$venv/ffmpeg
python=$(realpath "$venv/bin/python")
av_version=$("$venv/bin/python" -c 'from importlib.metadata import version; print(version("av"))')

apt-get update
apt-get install --yes build-essential cmake git pkg-config python3-dev python3-venv \
    libgnutls28-dev libx264-dev nvidia-l4t-jetson-multimedia-api
build_directory=$(mktemp -d)
trap 'rm -rf "$build_directory"' EXIT
chown nobody "$build_directory"
cd "$build_directory"
setpriv --reuid nobody --regid nogroup --clear-groups --no-new-privs \
    env HOME="$build_directory" bash -euo pipefail -c "
        $(declare -p NVMPI_COMMIT FFMPEG_COMMIT prefix python av_version)
        $(declare -f fetch_commit build_libraries)
        build_libraries"

rm -rf "$prefix"
mkdir "$prefix"
cp --recursive --no-dereference --no-preserve=mode stage/lib "$prefix"
"$venv/bin/pip" install --force-reinstall --no-index --no-deps wheels/av-*.whl
echo "Installed. 'sightlist doctor' lists the decoders."
