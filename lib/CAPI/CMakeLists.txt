# Upstream's part is named by its file: its target would bring in static copies
# of what libMLIR holds.
tir_add_library(TirCAPI CAPI.cpp LINK TirMlir $<TARGET_FILE:MLIRCAPIIR>)
add_library(TirMlir::CAPI ALIAS TirCAPI)
set_target_properties(TirCAPI PROPERTIES EXPORT_NAME CAPI)
