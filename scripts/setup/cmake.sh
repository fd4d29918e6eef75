# shellcheck shell=bash
# Configuring, building and testing a folder with CMake.

: "${root:?}"
jobs=$(getconf _NPROCESSORS_ONLN)
if command -v nproc >/dev/null; then
    jobs=$(nproc)
fi

# configure FOLDER [CMAKE_OPTION...]. A folder that exists keeps its generator.
configure() {
    local options=(-S "$root" -B "$@")
    if [ ! -e "$1/CMakeCache.txt" ] && command -v ninja >/dev/null; then
        options+=(-G Ninja)
    fi
    cmake "${options[@]}"
}

# build FOLDER [TARGET...]
build() {
    local options=(--build "$1" --parallel "$jobs")
    [ $# -eq 1 ] || options+=(--target "${@:2}")
    cmake "${options[@]}"
}

# run_tests FOLDER [CTEST_OPTION...]. CTest shows only failures' output, so the skips follow it.
run_tests() {
    ctest --test-dir "$1" --parallel "$jobs" --output-on-failure --no-tests=error "${@:2}"
    local log=$1/Testing/Temporary/LastTest.log
    sed -n '/^skipped: /p' "$log" | sort | uniq -c
    awk '$2 == "Test:" { name = $3; counts = "" }
        name ~ /conformance/ && /^[0-9]+ passed, [0-9]+ failed/ { counts = $0 }
        /^Skip regular expression found/ { counts = "" }
        counts && / time elapsed: / { print name ": " counts }' "$log"
}
