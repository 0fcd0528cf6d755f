# Writes the bytes of INPUT to OUTPUT as a C string literal. Runs as a script.

file(READ "${INPUT}" bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE "${OUTPUT}" "\"${bytes}\"\n")
