file(GLOB_RECURSE sos_sources CONFIGURE_DEPENDS *.c)
add_library(rtdump_sos STATIC ${sos_sources})
target_include_directories(rtdump_sos PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(rtdump_sos PUBLIC librtdump)
