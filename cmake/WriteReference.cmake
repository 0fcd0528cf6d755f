# Writes one reference page. TirDocs.cmake runs this as a script.

list(TRANSFORM INCLUDES PREPEND "-I")
set(page "<!-- Generated from TableGen by `tools/dev docs`. Do not edit. -->\n\n# ${TITLE}\n")
foreach(input IN LISTS INPUTS)
  execute_process(COMMAND "${TABLEGEN}" ${GENERATOR} ${INCLUDES} "${input}"
    OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "<!--[^\n]*-->|\n# [^\n]*|\\[TOC\\]" "" text "${text}")
  string(REGEX REPLACE "\n(Traits|Interfaces|Effects): [^\n]*" "" text "${text}")
  string(APPEND page "\n${text}")
endforeach()
string(REGEX REPLACE "\n\n\n+" "\n\n" page "${page}")
file(WRITE "${OUTPUT}" "${page}")
