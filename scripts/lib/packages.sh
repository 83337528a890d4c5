# shellcheck shell=bash disable=SC2034
# The Debian packages that the scripts need, and the means to install them. Source this file.

build_packages=(
  g++ cmake ninja-build ccache pkg-config libunwind-dev libdw-dev libspdlog-dev libcli11-dev
  nlohmann-json3-dev libprotozero-dev prometheus-cpp-dev zlib1g-dev libfmt-dev libpugixml-dev
  libutf8proc-dev libcivetweb-dev
)
test_packages=(
  catch2 binutils git make perl util-linux mount procps strace python3-pytest python3-pytest-xdist
  python3-numpy libpython3.11-dev libjemalloc2 libmimalloc2.0 libtcmalloc-minimal4 libdebuginfod1
)
fuzz_packages=(clang libclang-rt-dev)
# What `scripts/test --ci` needs besides.
ci_packages=(
  "${fuzz_packages[@]}" valgrind libsqlite3-0 python3-venv libpython3.11-testsuite
  default-jdk-headless scala rustc tmux chromium chromium-driver python3-selenium openmpi-bin
  iproute2 dpkg-dev runsc slurmctld slurmd slurm-client
)
lint_packages=(clang-format clang-tidy shellcheck)

# install_missing PACKAGE...
install_missing() {
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here. Carrying on as if the equivalents of these are installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0

  echo "Installing ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That takes root, and there is no sudo. Install them and run this again." >&2
      return 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# fetch_from_debian RELEASE download|source PACKAGE...
# Puts the files into the current folder, with package lists of its own. It needs no root.
fetch_from_debian() {
  local mirror type=deb options=()
  [[ $2 == download ]] || { type=deb-src && options=(--download-only); }
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
  echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >sources.list
  mkdir -p lists/partial
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$PWD/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD"
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2
  "${apt[@]}" "${options[@]}" "${@:2}" >&2
}
