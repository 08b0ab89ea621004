add_rocetop_test(attach_test SOURCES interface_test.cpp USES rocetop_attach)
