/* Classes of the framework as NativeAOT lays them out on x64. From the symbol files of 8.0.31, 9.0.20 and 10.0.12. */
#include "layout/native_aot.h"

// clang-format off
static const struct aot_known_class CLASSES[] = {
    {8, 10, "System.Exception", 80, false,
     "_message:ref:8 _data:ref:16 _innerException:ref:24 _source:ref:40 _stackTraceString:ref:48"},
    {8, 10, "System.AggregateException", 96, false, "_innerExceptions:ref:80"},
    {8, 10, "System.ArgumentException", 88, false, "_paramName:ref:80"},
    {8, 10, "System.ArgumentOutOfRangeException", 96, false, "_actualValue:ref:88"},
    {8, 10, "System.ObjectDisposedException", 88, false, "_objectName:ref:80"},
    {8, 10, "System.TypeLoadException", 112, false, "_className:ref:80 _assemblyName:ref:88"},
    {8, 10, "System.MissingMemberException", 104, false, "ClassName:ref:80 MemberName:ref:88"},
    {8, 10, "System.BadImageFormatException", 96, false, "_fileName:ref:80"},
    {8, 10, "System.IO.FileNotFoundException", 96, false, "<FileName>k__BackingField:ref:80"},
    {8, 10, "System.IO.FileLoadException", 96, false, "<FileName>k__BackingField:ref:80"},
    {8, 10, "System.Globalization.CultureNotFoundException", 104, false, "_invalidCultureName:ref:88"},
    {8, 10, "System.Runtime.CompilerServices.SwitchExpressionException", 88, false,
     "<UnmatchedValue>k__BackingField:ref:80"},
    {8, 10, "System.Runtime.ExceptionServices.ExceptionDispatchInfo", 24, false, "_exception:ref:8"},
    {8, 10, "System.Delegate", 40, false,
     "=_target:ref:8 =_invocationList:ref:16 =_invocationCount:i8:24 =_methodPtrAux:ptr:24 =_methodPtr:ptr:32"},
    {8, 10, "System.Runtime.InteropServices.SafeHandle", 24, false, "handle:i8:8 _state:i4:16"},
    {8, 10, "System.Uri", 48, false, "_string:ref:8"},
    {8, 10, "System.TimeSpan", 8, true, "_ticks:i8:0"},
    {8, 10, "System.Threading.Thread", 96, false,
     "_synchronizationContext:ref:16 _managedThreadId:ref:24 _name:ref:32 _lock:ref:56 _stopped:ref:64 "
     "_waitInfo:ref:72 =_joinEvent:ref:64"},
    {8, 8, "System.Threading.Lock", 32, false,
     "_lazyEvent:ref:8 _owningThreadId:i4:16 _recursionCount:u4:20 _state:i4:24 =_waitEvent:ref:8"},
    {9, 10, "System.Threading.Lock", 32, false,
     "_owningThreadId:i4:16 _state:u4:20 _recursionCount:u4:24 _waitEvent:ref:8"},
    {8, 10, "System.Threading.Condition", 32, false, "_lock:ref:8 _waitersHead:ref:16"},
    {8, 10, "System.Threading.Condition+Waiter", 40, false, "next:ref:8 ev:ref:24"},
    {8, 10, "System.Threading.WaitHandle", 16, false, "_waitHandle:ref:8"},
    {8, 8, "System.Threading.WaitSubsystem+ThreadWaitInfo", 64, false,
     "_thread:ref:8 _isWaitForAll:bool:53 _waitedCount:i4:44 _waitedObjects:ref:16"},
    {9, 10, "System.Threading.WaitSubsystem+ThreadWaitInfo", 64, false,
     "_thread:ref:8 _isWaitForAll:bool:49 _waitedCount:i4:44 _waitedObjects:ref:16"},
    {8, 10, "System.Threading.WaitSubsystem+WaitableObject", 56, false,
     "_name:ref:8 _ownershipInfo:ref:16 _waitersHead:ref:24"},
    {8, 10, "System.Threading.WaitSubsystem+WaitableObject+OwnershipInfo", 40, false, "_thread:ref:8 _next:ref:24"},
    {8, 10, "System.Threading.ManualResetEventSlim", 32, false, "m_lock:ref:8"},
    {8, 10, "System.Threading.SemaphoreSlim", 56, false,
     "m_currentCount:i4:40 m_maxCount:i4:44 m_lockObjAndDisposed:ref:8 m_asyncHead:ref:24"},
    {8, 10, "System.Threading.SemaphoreSlim+TaskNode", 80, false, "Next:ref:72"},
    {8, 10, "System.Threading.ReaderWriterLockSlim", 88, false,
     "_numWriteWaiters:u4:48 _numWriteUpgradeWaiters:u4:56 _upgradeLockOwnerId:i4:64 _writeLockOwnerId:i4:68 "
     "_writeEvent:ref:8 _readEvent:ref:16 _upgradeEvent:ref:24 _waitUpgradeEvent:ref:32 _lockID:i8:40 _owners:u4:72 "
     "t_rwc:thread-static:System.Threading.ReaderWriterCount"},
    {8, 10, "System.Threading.ReaderWriterCount", 40, false, "lockID:i8:16 readercount:i4:24 next:ref:8"},
    {8, 8, "System.Threading.CancellationTokenSource", 40, false, "_state:i4:32 _disposed:bool:36 _timer:ref:8"},
    {9, 10, "System.Threading.CancellationTokenSource", 40, false, "_state:u4:32 _disposed:bool:36 _timer:ref:8"},
    {8, 8, "System.Threading.CancellationTokenSource+Registrations", 56, false,
     "Source:ref:8 Callbacks:ref:16 ExecutingCallbackId:i8:40 ThreadIDExecutingCallbacks:i4:48 _lock:i4:52"},
    {9, 10, "System.Threading.CancellationTokenSource+Registrations", 56, false,
     "Source:ref:8 Callbacks:ref:16 ExecutingCallbackId:i8:40 ThreadIDExecutingCallbacks:i4:48"},
    {8, 10, "System.Threading.CancellationTokenSource+CallbackNode", 72, false,
     "Registrations:ref:8 Next:ref:24 Callback:ref:32 CallbackState:ref:40"},
    {8, 10, "System.Threading.CancellationTokenRegistration", 16, true, "_node:ref:0"},
    {8, 10, "System.Threading.CancellationTokenSource+Linked1CancellationTokenSource", 56, false,
     "_reg1:System.Threading.CancellationTokenRegistration:40"},
    {8, 10, "System.Threading.CancellationTokenSource+Linked2CancellationTokenSource", 72, false,
     "_reg1:System.Threading.CancellationTokenRegistration:40 "
     "_reg2:System.Threading.CancellationTokenRegistration:56"},
    {8, 8, "System.Threading.TimerQueue", 64, false,
     "_shortTimers:ref:8 _longTimers:ref:16 <Instances>k__BackingField:static:System.Threading.TimerQueue[]"},
    {9, 10, "System.Threading.TimerQueue", 72, false,
     "_shortTimers:ref:8 _longTimers:ref:16 <Instances>k__BackingField:static:System.Threading.TimerQueue[]"},
    {8, 10, "System.Threading.TimerQueueTimer", 88, false,
     "_next:ref:16 _dueTime:u4:72 _period:u4:76 _timerCallback:ref:32 _state:ref:40"},
    {8, 10, "System.Threading.PortableThreadPool", 488, false,
     "_cpuUtilization:i4:64 _minThreads:i2:76 _maxThreads:i2:78 "
     "_separated:System.Threading.PortableThreadPool+CacheLineSeparated:96 "
     "ThreadPoolInstance:static:System.Threading.PortableThreadPool"},
    {8, 10, "System.Threading.PortableThreadPool+CacheLineSeparated", 384, true,
     "counts:System.Threading.PortableThreadPool+ThreadCounts:64"},
    {8, 10, "System.Threading.PortableThreadPool+ThreadCounts", 8, true, "_data:u8:0"},
    {8, 8, "System.Threading.ThreadPoolWorkQueue", 184, false,
     "workItems:ref:8 highPriorityWorkItems:ref:16 _assignableWorkItemQueues:ref:24 "
     "_separated:System.Threading.ThreadPoolWorkQueue+CacheLineSeparated:56"},
    {9, 10, "System.Threading.ThreadPoolWorkQueue", 176, false,
     "workItems:ref:8 highPriorityWorkItems:ref:16 _assignableWorkItemQueues:ref:24 "
     "_separated:System.Threading.ThreadPoolWorkQueue+CacheLineSeparated:52"},
    {8, 10, "System.Threading.ThreadPoolWorkQueue+WorkStealingQueue", 32, false, "m_array:ref:8"},
    {8, 10, "System.Threading.Tasks.Task", 56, false,
     "m_action:ref:8 m_stateObject:ref:16 m_taskScheduler:ref:24 m_stateFlags:i4:52 m_continuationObject:ref:32 "
     "m_contingentProperties:ref:40 t_currentTask:thread-static:System.Threading.Tasks.Task"},
    {8, 10, "System.Threading.Tasks.Task+ContingentProperties", 72, false, "m_exceptionsHolder:ref:24"},
    {8, 10, "System.Threading.Tasks.TaskExceptionHolder", 40, false,
     "m_task:ref:8 m_faultExceptions:ref:16 m_isHandled:bool:32"},
    {8, 10, "System.Threading.Tasks.AwaitTaskContinuation", 32, false, "m_action:ref:16"},
    {8, 10, "System.Threading.Tasks.ContinueWithTaskContinuation", 32, false, "m_task:ref:8 m_taskScheduler:ref:16"},
    {8, 10, "System.Threading.Tasks.Task+DelayPromise", 64, false, "_timer:ref:56"},
    {8, 10, "System.Runtime.CompilerServices.AsyncMethodBuilderCore+ContinuationWrapper", 32, false,
     "_invokeAction:ref:8 _continuation:ref:16 _innerTask:ref:24"},
    {8, 10, "System.Collections.Generic.List`1", 24, false, "_items:ref:8 _size:i4:16"},
    {8, 10, "System.Collections.Generic.Dictionary`2", 72, false, "_buckets:ref:8 _entries:ref:16 _count:i4:56"},
    {8, 10, "System.Collections.Concurrent.ConcurrentQueue`1", 32, false, "_head:ref:24"},
    {8, 10, "System.Collections.Concurrent.ConcurrentQueueSegment`1", 224, false, "_slots:ref:8 _nextSegment:ref:16"},
    {8, 10, "System.Collections.Concurrent.ConcurrentQueueSegment`1+Slot", 16, true, "Item:ref:0 SequenceNumber:i4:8"},
    {8, 10, "System.Collections.Concurrent.BlockingCollection`1", 64, false, "_freeNodes:ref:16 _occupiedNodes:ref:24"},
    {8, 10, "System.Diagnostics.Process", 256, false,
     "_haveProcessId:bool:212 _processId:i4:192 _startInfo:ref:64 _exited:bool:220 _exitCode:i4:200 "
     "_waitHandle:ref:88 _standardOutput:ref:96 _standardError:ref:112 _disposed:bool:225 "
     "_outputStreamReadMode:u4:204 _errorStreamReadMode:u4:208 _output:ref:136 _error:ref:144 "
     "_waitStateHolder:ref:160"},
    {8, 10, "System.Diagnostics.ProcessWaitState", 64, false, "_processId:i4:32 _exited:bool:42"},
    {8, 10, "System.Diagnostics.ProcessWaitState+Holder", 16, false, "_state:ref:8"},
    {8, 10, "System.Diagnostics.AsyncStreamReader", 88, false, "_readToBufferTask:ref:56"},
    {8, 10, "System.Net.Http.HttpRequestMessage", 64, false, "_method:ref:8 _requestUri:ref:16 _options:ref:48"},
    {8, 8, "System.Net.Http.HttpMethod", 40, false, "_method:ref:8"},
    {9, 10, "System.Net.Http.HttpMethod", 56, false, "_method:ref:8"},
    {8, 9, "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Http.HttpProtocol", 704, false,
     "_requestProcessingStatus:u4:624 _context:ref:80 _endpoint:ref:96 _methodText:ref:104 "
     "<Scheme>k__BackingField:ref:200 <Method>k__BackingField:u1:666 <PathBase>k__BackingField:ref:208 "
     "<Path>k__BackingField:ref:216 _statusCode:i4:644"},
    {10, 10, "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Http.HttpProtocol", 704, false,
     "_requestProcessingStatus:u4:624 _context:ref:80 _endpoint:ref:96 _methodText:ref:104 "
     "<Scheme>k__BackingField:ref:200 <Method>k__BackingField:u1:668 <PathBase>k__BackingField:ref:208 "
     "<Path>k__BackingField:ref:216 _statusCode:i4:648"},
    {8, 10, "System.Text.RegularExpressions.Regex", 80, false, "pattern:ref:8"},
    {8, 10, "System.Text.RegularExpressions.RegexRunner", 112, false, "runregex:ref:48 _timeout:i4:100"},
    {8, 10, "System.Threading.ManagedThreadId", 16, false, "_managedThreadId:i4:8"},
    {8, 10, "System.Threading.ThreadPool", 0, false, "s_workQueue:static:System.Threading.ThreadPoolWorkQueue"},
    {8, 10, "System.Threading.ThreadPoolWorkQueue+WorkStealingQueueList", 0, false,
     "_queues:static:System.Threading.ThreadPoolWorkQueue+WorkStealingQueue[] "
     "s_queues:static:System.Threading.ThreadPoolWorkQueue+WorkStealingQueue[]"},
};
// clang-format on

const struct aot_known_class *aot_known_class(const struct aot_release *release, const char *name)
{
    for (const struct aot_known_class *class = CLASSES; class < CLASSES + COUNT_OF(CLASSES); class ++)
        if (class->first_major <= release->major && release->major <= class->last_major &&
            strcmp(class->name, name) == 0)
            return class;
    return NULL;
}
