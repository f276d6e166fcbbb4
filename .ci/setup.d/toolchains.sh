# MultiPL-E's languages. Its Java tests import javatuples, and its Perl tests Test::Deep.
missing=""
for pair in node:nodejs g++:g++ javac:default-jdk-headless rustc:rustc bc:bc; do
    command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -e /usr/share/java/javatuples.jar ] || missing="$missing libjavatuples-java"
perl -MTest::Deep -e1 2>/dev/null || missing="$missing libtest-deep-perl"
[ -z "$missing" ] || { apt-get update -qq && apt-get install -qq -y $missing; } >/dev/null
