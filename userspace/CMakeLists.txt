# One library for each folder. A folder may include only itself and those that stand above it here.
function(add_folder folder)
    cmake_parse_arguments(PARSE_ARGV 1 library "" "" "USES;PRIVATE")
    string(REPLACE / _ name rocetop_${folder})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX /main.cpp$)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${library_USES} PRIVATE ${library_PRIVATE})
endfunction()

function(add_program name)
    add_executable(${name} apps/${name}/main.cpp)
    target_link_libraries(${name} PRIVATE rocetop_apps_${name} CLI11::CLI11)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    install(TARGETS ${name})
endfunction()

add_folder(base USES fmt::fmt PRIVATE PkgConfig::libutf8proc PkgConfig::libxxhash)
target_include_directories(rocetop_base PUBLIC . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/bpf)
target_compile_definitions(rocetop_base PUBLIC ROCETOP_VERSION="${PROJECT_VERSION}")

add_folder(model USES rocetop_base nlohmann_json::nlohmann_json)

add_folder(collect/host USES rocetop_model Threads::Threads
    PRIVATE ${CMAKE_DL_LIBS} PkgConfig::libmnl qp_hooks_skeleton)
# verbs.cpp opens libibverbs at run time.
target_include_directories(rocetop_collect_host SYSTEM PUBLIC ${libibverbs_INCLUDE_DIRS})
# linux/xfrm.h clashes with netinet/in.h once any other kernel header has come first.
set_source_files_properties(collect/host/ipsec.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_folder(collect/table USES rocetop_collect_host PkgConfig::libbpf PRIVATE native_datapath rocetop_skeleton)
add_folder(collect/hooks USES rocetop_collect_table)
add_folder(collect/capture USES rocetop_collect_hooks
    PRIVATE PkgConfig::liblzma PkgConfig::libpcap PkgConfig::libzstd PkgConfig::zlib)
add_folder(collect/sflow USES rocetop_collect_capture)

add_folder(analyse/findings USES rocetop_model)
add_folder(analyse/doctor USES rocetop_collect_hooks)
add_folder(analyse/ecn USES rocetop_collect_host PRIVATE PkgConfig::libmnl)

add_folder(source/control USES rocetop_model Threads::Threads)
add_folder(source USES rocetop_analyse_findings rocetop_collect_sflow rocetop_source_control)
add_folder(source/history USES rocetop_source PkgConfig::sqlite3)
add_folder(source/merge USES rocetop_source_history)
add_folder(source/fleet USES rocetop_source_merge PRIVATE PkgConfig::libcurl PkgConfig::zlib)

add_folder(present USES rocetop_analyse_ecn rocetop_analyse_findings)
add_folder(present/sql USES rocetop_present PkgConfig::sqlite3)
add_folder(present/decode USES rocetop_source)
add_folder(present/report USES rocetop_present rocetop_source)
add_report_page(rocetop_present_report present/report/page
    document.js table.js verdict.js charts.js matrix.js path.js sessions.js page.js)

add_folder(export USES rocetop_present PRIVATE PkgConfig::liblz4)
add_folder(export/history USES rocetop_export rocetop_present_sql rocetop_source_history)
add_folder(export/clickhouse USES rocetop_source_fleet)
add_folder(export/ipfix USES rocetop_export PRIVATE PkgConfig::libfixbuf)
add_folder(export/metrics USES rocetop_export PkgConfig::prometheus
    PRIVATE PkgConfig::libmicrohttpd PkgConfig::zlib)

add_folder(apps/settings USES rocetop_collect_host PRIVATE tomlplusplus::tomlplusplus)

add_folder(apps/roced
    USES rocetop_apps_settings rocetop_export_clickhouse rocetop_export_history rocetop_export_ipfix
         rocetop_export_metrics
    PRIVATE PkgConfig::libcap PkgConfig::libsystemd spdlog::spdlog)
add_folder(apps/rocectl
    USES rocetop_analyse_doctor rocetop_apps_settings rocetop_export_history rocetop_present_decode
         rocetop_present_report rocetop_present_sql rocetop_source_fleet)
pkg_check_modules(ncursesw REQUIRED IMPORTED_TARGET ncursesw)
add_folder(apps/rocetop USES rocetop_apps_settings rocetop_present rocetop_source_fleet PRIVATE PkgConfig::ncursesw)

add_program(roced)
add_program(rocectl)
add_program(rocetop)
