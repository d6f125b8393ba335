#!/usr/bin/env bash
# Gives the tests a Chromium, with no need for root. The argument is the virtual environment.
set -euo pipefail
venv=$(cd "$1" && pwd)
if command -v chromium >/dev/null || [ -x "$venv/bin/chromium" ]; then exit; fi
if ! grep -qsx 'ID=debian' /etc/os-release; then
    exec "$venv/bin/python" -m playwright install --only-shell chromium
fi

# On Debian, its own build and the libraries that this machine lacks are unpacked, not installed.
echo "Unpacking Debian's Chromium into $venv/browser."
root=$venv/browser
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial "$root"
apt=(apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work"
    -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends chromium-headless-shell fonts-dejavu-core
for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done

cat >"$root/fonts.conf" <<'END'
<fontconfig>
  <dir>/usr/share/fonts</dir>
  <dir prefix="relative">usr/share/fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
</fontconfig>
END
cat >"$work/chromium" <<'END'
#!/bin/sh
root=$(dirname "$0")/../browser
for folder in "$root"/usr/lib/*-linux-gnu* "$root"/usr/lib/*-linux-gnu*/pulseaudio "$root"/lib/*; do
    export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
FONTCONFIG_FILE=$root/fonts.conf exec "$root/usr/lib/chromium/chromium-headless-shell" "$@"
END
install "$work/chromium" "$venv/bin/chromium"
