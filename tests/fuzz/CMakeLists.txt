file(GLOB targets CONFIGURE_DEPENDS *_target.c *targets.c)
add_library(fuzz_targets STATIC ${targets} samples.c)
target_compile_definitions(fuzz_targets PRIVATE COMMITTED_DUMPS="${PROJECT_SOURCE_DIR}/fixtures/dumps")
target_link_libraries(fuzz_targets PUBLIC rtdump_sos test_support)

add_library(read_trace OBJECT read_trace.c)
target_link_libraries(read_trace PUBLIC librtdump)
foreach(function layout_fetch process_fetch process_read process_read_ahead process_view dump_view)
    target_link_options(read_trace INTERFACE LINKER:--wrap=${function})
endforeach()

add_executable(list-reads list_reads.c)
target_link_libraries(list-reads PRIVATE read_trace)

add_executable(replay-fuzz replay.c)
target_link_libraries(replay-fuzz PRIVATE fuzz_targets)

# Without RTDUMP_FUZZ it is only compiled, so that it keeps up with the analyzer and the linter knows its flags.
add_library(fuzzer OBJECT fuzzer.c)
target_link_libraries(fuzzer PUBLIC fuzz_targets)
if(RTDUMP_FUZZ)
    add_executable(rtdump-fuzz)
    target_link_libraries(rtdump-fuzz PRIVATE fuzzer read_trace)
    target_link_options(rtdump-fuzz PRIVATE -fsanitize=fuzzer)
endif()
