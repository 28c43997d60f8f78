# An exec_resource program over the folder cloud/. See cloud.rs for the other side.
set -eu

request=$(cat)

# Sets $found to the string under the key $1, or to nothing.
field() {
    case $request in
    *"\"$1\":\""*) found=${request#*"\"$1\":\""} && found=${found%%\"*} ;;
    *) found= ;;
    esac
}

field call && call=$found
field address && step="$call ${found#exec_resource.}"
field input && input=$found
# An id that Purlin knows wins, so that a linked object keeps its own.
field instance_id && id=$found
field id && id=${found:-$id}
object=cloud/objects/$id

echo "$step $id" >>cloud/calls
if [ -e "cloud/fail/$step" ]; then
    echo "the cloud refused to $step" >&2
    exit 1
fi

case $call in
reconcile)
    echo "$input" >"$object"
    reply="{\"id\": \"$id\", \"output\": \"$input\"}"
    ;;
read)
    reply='{"found": false}'
    if [ -e "$object" ]; then
        reply="{\"found\": true, \"owned\": true, \"id\": \"$id\", \"output\": \"$(cat "$object")\"}"
    fi
    ;;
delete)
    rm -f "$object"
    reply='{}'
    ;;
esac

# The effect has happened, and Purlin has not heard of it.
if [ -e "cloud/hold/$step" ]; then
    : >"cloud/held/$step"
    while [ -e "cloud/hold/$step" ]; do sleep 0.05; done
fi
echo "$reply"
