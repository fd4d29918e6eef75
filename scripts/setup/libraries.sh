# shellcheck shell=bash
# Fetching the libraries that Debian lacks into build folders. Source setup.sh first.

: "${root:?}"

# Debian 12 has no libllama. Its API changes often, so the version is pinned.
llama_cpp_root=$root/build-llama-cpp
fetch_llama_cpp() {
    [ ! -e "$llama_cpp_root/include/llama.h" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "skipped: fetching libllama for its example, which takes micromamba" >&2
        return 0
    fi
    echo "Fetching llama.cpp into $llama_cpp_root"
    if ! micromamba create -y -q -p "$llama_cpp_root" -c conda-forge 'llama.cpp=9222=cpu*'; then
        rm -rf "$llama_cpp_root"
        echo "skipped: the llama.cpp example, since libllama could not be fetched" >&2
    fi
}

# Debian has no wgpu-native. conda-forge does, and so does its makers' wheel for Python.
wgpu_root=$root/build-wgpu
fetch_wgpu() {
    [ ! -e "$wgpu_root/include/wgpu.h" ] || return 0
    echo "Fetching wgpu-native into $wgpu_root"
    if command -v micromamba >/dev/null &&
        micromamba create -y -q -p "$wgpu_root" -c conda-forge wgpu-native=27.0.4.0 webgpu-headers; then
        return 0
    fi
    rm -rf "$wgpu_root"
    need python3-pip python3 -m pip --version
    install_missing
    local from=$wgpu_root/wheel/wgpu/resources
    if python3 -m pip install --quiet --disable-pip-version-check --no-deps --only-binary :all: \
        --target "$wgpu_root/wheel" wgpu==0.31.1; then
        mkdir "$wgpu_root/include" "$wgpu_root/lib"
        local library
        for library in "$from"/libwgpu_native-release.*; do
            mv "$library" "$wgpu_root/lib/libwgpu_native.${library##*.}"
        done
        mv "$from/webgpu.h" "$from/wgpu.h" "$wgpu_root/include"
        rm -r "$wgpu_root/wheel"
    else
        echo "skipped: WebGPU, since neither micromamba nor pip could fetch wgpu-native" >&2
    fi
}
