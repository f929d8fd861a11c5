# What a reader of the manual does that its pages leave unsaid. A page's commands follow this file.
# PATH holds only gears and a few harmless tools, so a page can reach nothing outside its scratch folder.
set -eo pipefail
exec </dev/null
trap 'stop $(jobs -p)' EXIT

stop() {
  for job; do kill "$job" && wait "$job" || true; done
}

# Runs a command in a second terminal until it has printed its address.
aside() {
  : > "$HOME/aside.log"
  "$GEARS" "$@" >> "$HOME/aside.log" &
  until address=$(grep -Eom1 'https?://[^ ]+' "$HOME/aside.log"); do
    kill -0 $!
    sleep 0.05
  done
}

gears() {
  case "$*" in
    serve*)  # each server takes the place of the one before
      stop $serving
      aside "$@" --host 127.0.0.1 --port "${port:-0}"
      server=${server:-$address} serving=$!
      port=${server##*:} ;;
    web | web\ *)
      aside "$@" --port 0 --no-open
      browse ;;
    demo*--web*)
      aside "$@"
      browse ;;
    login*) "$GEARS" login "$server" "${@:3}" --password-stdin <<< "$GEARS_OWNER_PASSWORD" ;;
    *set-password*) "$GEARS" "$@" --password-stdin <<< "$GEARS_OWNER_PASSWORD" ;;
    run*) : | "$GEARS" "$@" ;;  # it ends when its client does
    webhook\ add*)
      added=$("$GEARS" "$@")
      URL=$(sed -n 's/^URL: *//p' <<< "$added") SECRET=$(sed -n 's/^Secret: *//p' <<< "$added")
      first_hook=${first_hook:-$URL} ;;
    webhook\ remove*) "$GEARS" webhook remove "$first_hook" ;;
    *) "$GEARS" "$@" ;;
  esac
}

curl() {
  [[ $1 == http://127.0.0.1:* ]] && command curl --fail --silent --show-error "$@"
}

browse() {
  curl "$address" --location --cookie '' | grep '<title>'
}

new_repository() {
  cd "$(mktemp -d "$HOME/web-XXXXXX")"
  git init --quiet
  cp -R "$HOME/files/." .
}

# Stand-ins for other people's programs. The service is the ExecStart line of the page's own unit.
systemctl() {
  case $1 in
    enable | start) eval "$EXEC_START" ;;
    stop) stop "$serving" ;;
  esac
}
sudo() { "${@:3}"; }
ssh() { :; }
bd() { cp .beads/issues.jsonl "$3"; }

scripts/demo() { "$GEARS" demo; }

new_repository
set -x
