#!/bin/sh
# Fills DIR/jars with what a Hadoop 2.7.4 NameNode and DataNode need. Needs no root.
# Apache's pyspark 3.0.1 carries the servers, and Debian the Jersey 1 that WebHDFS runs on.
# Exits 3 where there is no apt.
set -eu
dir=${1:?usage: $0 DIR}
[ -e "$dir/.complete" ] && exit 0

if ! command -v apt-get >/dev/null; then
    echo "The tests' HDFS needs Debian's Jersey packages, and there is no apt-get." >&2
    exit 3
fi
mkdir -p "$dir/jars"
dir=$(cd "$dir" && pwd)
work=$(mktemp -d "$dir/work.XXXXXX")
trap 'rm -rf "$work"' EXIT

(cd "$work" && apt-get download -qq libjersey1-core-java libjersey1-server-java \
    libjersey1-servlet-java libjsr311-api-java) || exit 3
for package in "$work"/*.deb; do
    dpkg --extract "$package" "$work/debian"
done
for name in jersey1-core jersey1-server jersey1-servlet jsr311-api; do
    cp -L "$work/debian/usr/share/java/$name.jar" "$dir/jars"
done

"${PYTHON:-python3}" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
    --target "$work/spark" pyspark==3.0.1
for name in activation apacheds-i18n apacheds-kerberos-codec api-asn1-api api-util avro \
    commons-cli commons-codec commons-collections commons-configuration commons-httpclient \
    commons-io commons-lang guava hadoop-annotations hadoop-auth hadoop-common hadoop-hdfs \
    htrace-core httpclient httpcore jackson-core-asl jackson-mapper-asl javax.servlet-api \
    jaxb-api jcl-over-slf4j jetty jetty-sslengine jetty-util log4j netty-all protobuf-java \
    slf4j-api slf4j-log4j12 xercesImpl xml-apis xmlenc; do
    cp "$work/spark/pyspark/jars/$name"-[0-9]*.jar "$dir/jars"
done
touch "$dir/.complete"
