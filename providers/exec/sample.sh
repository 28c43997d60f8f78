# An exec_resource program. Its object is the file $2 in the folder $1: a line for its owner, and
# one for its input.
set -eu

request=$(cat)
object=$1/$2

# Sets $found to the string under the key $1, or to nothing.
field() {
    case $request in
    *"\"$1\":\""*) found=${request#*"\"$1\":\""} && found=${found%%\"*} ;;
    *) found= ;;
    esac
}

asker=
for part in stack stage address; do
    field $part && asker=$asker/$found
done
owner= content=
[ ! -e "$object" ] || { read -r owner && read -r content; } <"$object"

write() {
    printf '%s\n%s\n' "$asker" "$1" >"$object.new"
    mv "$object.new" "$object"
    echo "{\"id\": \"$object\", \"output\": \"$1\"}"
}

field call
case $found in
reconcile) field input && write "$found" ;;
precreate)
    [ "${owner:-$asker}" = "$asker" ] || { echo "it belongs to $owner" >&2 && exit 1; }
    write "$content"
    ;;
read)
    [ -n "$owner" ] || { echo '{"found": false}' && exit; }
    [ "$owner" = "$asker" ] && owned=true || owned=false
    echo "{\"found\": true, \"owned\": $owned, \"id\": \"$object\", \"output\": \"$content\"}"
    ;;
delete) [ "${owner:-$asker}" != "$asker" ] || rm -f "$object" "$object.new" ;;
esac
