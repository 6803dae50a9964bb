# shellcheck shell=bash
# What the scripts share. They all work from the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Compiles each folder as one unit, which is several times quicker from clean.
# shellcheck disable=SC2034 # The scripts that source this file use it.
unity_build=(-G Ninja -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)

# Installs those of the named Debian packages that are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so these packages are taken to be there: $*" >&2
    return
  fi
  for package; do
    if [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then
    return
  fi
  if ((EUID != 0)); then
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update --quiet
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --quiet --yes --no-install-recommends "${missing[@]}"
}

install_build_packages() {
  install_packages g++ cmake ninja-build pkgconf \
    libcli11-dev libcurl4-openssl-dev libdeflate-dev libfmt-dev libgdal-dev libjpeg-dev \
    liblcms2-dev libblosc-dev libbrotli-dev libmicrohttpd-dev libopenjp2-7-dev libpugixml-dev libsqlite3-dev \
    libtbb-dev libtiff-dev libvips-dev libwebp-dev libyaml-cpp-dev libzstd-dev nlohmann-json3-dev \
    ocl-icd-opencl-dev opencl-clhpp-headers pocl-opencl-icd zlib1g-dev
}

# Makes a virtual environment of Debian's Python, unless it is up to date.
#
#   install_venv FOLDER REQUIREMENTS
install_venv() {
  if ! cmp --silent "$2" "$1/requirements.txt"; then
    /usr/bin/python3 -m venv --clear "$1"
    "$1/bin/pip" install --quiet --requirement "$2"
    cp "$2" "$1/requirements.txt"
  fi
}

install_lint_packages() {
  install_build_packages
  install_packages catch2 clang-format-19 clang-tidy-22 git python3-dev python3-venv shellcheck
}

# Runs the unit tests of a build on every core, and lists the slowest cases.
#
#   unit_tests BUILD [CTEST_OPTION]...
unit_tests() {
  ctest --test-dir "$@" --output-on-failure --no-tests=error --parallel "$(nproc)"
  sed -n '/^[0-9.]* s: /p' "$1/Testing/Temporary/LastTest.log" | sort -rn | sed -n 1,10p
}

# Runs tests/system on every core. The arguments go to pytest.
system_tests() {
  install_packages gdal-bin libtiff-tools libvips-tools locales python3-gdal python3-jsonschema \
    python3-matplotlib python3-numpy python3-opencv python3-pil python3-pytest python3-pytest-xdist \
    python3-scipy python3-skimage python3-tifffile python3-yaml \
    default-jdk-headless libavif-bin libij-java libjxl-tools libopenjp2-tools python3-brotli \
    chromium chromium-driver curl python3-prometheus-client python3-selenium
  # Debian's packages belong to Debian's Python, which need not be the first on the PATH.
  /usr/bin/python3 -m pytest tests/system --quiet --numprocesses="$(nproc)" \
    --durations=25 --durations-min=3 "$@"
}
