#!/bin/sh
# Start the broker of compose.yaml: no anonymous access, and only the user `sightlist` publishes hits.
# Usage: mosquitto.sh ADDRESS PORT DATA_DIRECTORY
set -eu
umask 077
: "${BROKER_PASSWORD:?set it in mosquitto.env}" "${SUBSCRIBER_PASSWORD:?set it in mosquitto.env}"
address=$1 port=$2 data_directory=$3
cd "$data_directory"

: > passwords
mosquitto_passwd -b passwords sightlist "$BROKER_PASSWORD"
mosquitto_passwd -b passwords subscriber "$SUBSCRIBER_PASSWORD"

cat > acl << END
user sightlist
topic readwrite sightlist/#
topic readwrite homeassistant/#

user subscriber
topic read sightlist/#
topic read homeassistant/#
topic write homeassistant/status
END

cat > mosquitto.conf << END
user $(id -un)
listener $port $address
allow_anonymous false
password_file $PWD/passwords
acl_file $PWD/acl
persistence true
persistence_location $PWD/
autosave_interval 10
END
exec mosquitto -c mosquitto.conf
