/* Stands after a kernel's source, and lets XLA call it. Its one attribute holds the numbers. */
#include "xla/ffi/api/c_api.h"

XLA_FFI_Error *sciconfig_handler(XLA_FFI_CallFrame *frame) {
  if (frame->extension_start && frame->extension_start->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata *facts = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
    facts->api_version = (XLA_FFI_Api_Version){
        XLA_FFI_Api_Version_STRUCT_SIZE, 0, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    facts->traits = 0;
    return 0;
  }
  void *buffers[frame->args.size + frame->rets.size];
  for (int64_t i = 0; i < frame->args.size; i++)
    buffers[i] = ((XLA_FFI_Buffer *)frame->args.args[i])->data;
  for (int64_t i = 0; i < frame->rets.size; i++)
    buffers[frame->args.size + i] = ((XLA_FFI_Buffer *)frame->rets.rets[i])->data;
  if (!sciconfig_run(buffers, ((XLA_FFI_Array *)frame->attrs.attrs[0])->data)) return 0;
  XLA_FFI_Error_Create_Args error = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, 0,
                                     "A generated kernel is out of memory.",
                                     XLA_FFI_Error_Code_RESOURCE_EXHAUSTED};
  return frame->api->XLA_FFI_Error_Create(&error);
}
