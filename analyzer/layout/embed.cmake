# Run as a script: writes the layout files in DATA as the C table builtin_layouts, to OUTPUT.
file(GLOB files ${DATA}/*.layout)
list(SORT files COMPARE NATURAL ORDER DESCENDING) # the newest release is tried first
set(source "#include \"layout/file.h\"\n\nconst struct builtin_layout builtin_layouts[] = {\n")
foreach(file ${files})
    get_filename_component(name ${file} NAME_WLE)
    file(READ ${file} text)
    string(REGEX REPLACE " *#[^\n]*" "" text "${text}")
    string(REPLACE "\n" "\\n\"\n     \"" text "${text}")
    string(APPEND source "    {\"${name}\",\n     \"${text}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${source}    {0, 0},\n};\n")
