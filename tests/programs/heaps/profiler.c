// A JVMTI agent that wants the JVM's sampler of allocations, as an allocation profiler does. It
// prints "sampled" at its first sample.
#include <jvmti.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_flag has_printed = ATOMIC_FLAG_INIT;

static void on_sample(jvmtiEnv* tool, JNIEnv* env, jthread thread, jobject object, jclass type,
                      jlong bytes) {
  (void)tool, (void)env, (void)thread, (void)object, (void)type, (void)bytes;
  if (!atomic_flag_test_and_set(&has_printed) && write(STDOUT_FILENO, "sampled\n", 8) != 8)
    _exit(1);
}

jint Agent_OnAttach(JavaVM* vm, char* options, void* reserved) {
  (void)options, (void)reserved;
  jvmtiEnv* tool = NULL;
  jvmtiCapabilities offered;
  const jvmtiCapabilities wanted = {.can_generate_sampled_object_alloc_events = 1};
  const jvmtiEventCallbacks callbacks = {.SampledObjectAlloc = on_sample};
  return (*vm)->GetEnv(vm, (void**)&tool, JVMTI_VERSION_11) ||
         (*tool)->GetPotentialCapabilities(tool, &offered) ||
         !offered.can_generate_sampled_object_alloc_events ||
         (*tool)->AddCapabilities(tool, &wanted) ||
         (*tool)->SetEventCallbacks(tool, &callbacks, sizeof callbacks) ||
         (*tool)->SetEventNotificationMode(tool, JVMTI_ENABLE, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC,
                                           NULL);
}

jint Agent_OnLoad(JavaVM* vm, char* options, void* reserved) {
  return Agent_OnAttach(vm, options, reserved);
}
