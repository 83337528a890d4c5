# shellcheck shell=bash disable=SC2034
# Folders and steps that the scripts share. Source this file.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build_folder=$(realpath -m "${LEAKLINE_BUILD:-$root/build}")
environments=${LEAKLINE_ENVS:-${XDG_CACHE_HOME:-$HOME/.cache}/leakline/envs}

# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

# With relative paths in its keys, the compiler cache serves every checkout on the machine.
export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$root
CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CMAKE_BUILD_PARALLEL_LEVEL

# configure FOLDER [CMAKE_OPTION...]
configure() {
  # CMake cannot change the generator of a folder that was configured by hand.
  local generator=(-G Ninja)
  [[ ! -e $1/CMakeCache.txt ]] || generator=()
  cmake -S "$root" -B "$1" "${generator[@]}" --log-level=WARNING "${@:2}" >&2
}

# build FOLDER [CMAKE_OPTION...]
build() {
  configure "$@"
  cmake --build "$1" >&2
}
