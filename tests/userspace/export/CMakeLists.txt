add_rocetop_test(export_test SOURCES export_test.cpp USES rocetop_export)
