#!/usr/bin/env bash
# Unpacks an arm64 Python, with NumPy, OpenVINO and ONNX Runtime, into FOLDER. FOLDER/python then starts it under QEMU.
# It needs Debian 12 or newer, and no root. Nothing is installed outside FOLDER.
#
#     utils/arm_machine.sh FOLDER PYTHON_WITH_PIP
set -euo pipefail
folder=$(realpath -m "$1")
python=$2
constraints=$(dirname "$0")/../constraints.txt
command -v apt-get >/dev/null || { echo "$0 needs apt-get, to fetch Debian's arm64 packages" >&2; exit 2; }

# unpack ARCHITECTURE DESTINATION PACKAGE...: with a package state of its own, so that the system's stays as it is.
unpack() {
    local state=$folder/apt-$1 destination=$2
    local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State=$state"
        -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
    shift 2
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$destination"
    touch "$state/status"
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends "$@"
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$destination"; done
    rm -r "$state"
}

unpack arm64 "$folder/root" python3 libstdc++6
# Where /lib is a link to /usr/lib, the packages leave it to the system.
[ -e "$folder/root/lib" ] || ln -s usr/lib "$folder/root/lib"
if ! qemu=$(command -v qemu-aarch64); then
    unpack "$(dpkg --print-architecture)" "$folder/qemu" qemu-user-static
    qemu=$(find "$folder/qemu/usr/bin" -name qemu-aarch64 -o -name qemu-aarch64-static | head -n 1)
fi

version=$(readlink "$folder/root/usr/bin/python3" | sed 's/python//')
"$python" -m pip install --quiet --upgrade --target "$folder/packages" --constraint "$constraints" --only-binary :all: \
    --python-version "$version" --platform manylinux_2_35_aarch64 --platform manylinux_2_28_aarch64 \
    --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 numpy openvino onnxruntime

cat >"$folder/python" <<EOF
#!/usr/bin/env bash
export PYTHONHOME=${folder@Q}/root/usr PYTHONPATH=${folder@Q}/packages PYTHONNOUSERSITE=1
exec ${qemu@Q} -cpu cortex-a72 -L ${folder@Q}/root ${folder@Q}/root/usr/bin/python3 "\$@"
EOF
chmod +x "$folder/python"
