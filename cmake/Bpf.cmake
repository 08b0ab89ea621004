find_program(BPF_CLANG clang REQUIRED)
find_program(BPFTOOL bpftool HINTS /usr/sbin /sbin REQUIRED)

# Compiles SOURCE for the kernel and makes the target NAME_skeleton, which provides <NAME.skel.h> with the object
# embedded. Further arguments are include directories.
function(add_bpf_skeleton name source)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
    set(skeleton ${CMAKE_CURRENT_BINARY_DIR}/skeleton/${name}.skel.h)
    list(TRANSFORM ARGN PREPEND -I OUTPUT_VARIABLE includes)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/skeleton)

    # v3 has the atomic exchanges. The multiarch directory has <asm/types.h>.
    add_custom_command(
        OUTPUT ${object}
        COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -ffreestanding ${ROCETOP_WARNINGS} ${includes}
                --sysroot=${CMAKE_SYSROOT} -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
                -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.
                -MD -MF ${object}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
        DEPENDS ${source}
        DEPFILE ${object}.d
        COMMAND_EXPAND_LISTS VERBATIM)

    # Linking drops the DWARF and keeps the BTF.
    add_custom_command(
        OUTPUT ${skeleton}
        COMMAND ${BPFTOOL} gen object ${object}.linked ${object}
        COMMAND ${BPFTOOL} gen skeleton ${object}.linked name ${name}_bpf > ${skeleton}
        DEPENDS ${object}
        VERBATIM)

    add_library(${name}_skeleton INTERFACE ${skeleton})
    target_include_directories(${name}_skeleton SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/skeleton)
    target_link_libraries(${name}_skeleton INTERFACE PkgConfig::libbpf)
endfunction()
