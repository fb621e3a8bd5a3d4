/*
 * Everything that a layout can say, named as CoreCLR's source names it, so that DWARF fills it by name.
 * A runtime that lacks an entry lacks the feature that needs it.
 */
#pragma once

/* MEMBER(type, member, size in bytes, its name in the contract descriptor or NULL) */
#define LAYOUT_MEMBERS(MEMBER)                                                                                         \
    MEMBER(CrstBase, m_recursion, 4, NULL)                                                                             \
    MEMBER(CrstBase, m_ownerThreadId, 4, NULL)                                                                         \
    MEMBER(ThreadStore, m_ThreadList, 8, "ThreadStore.FirstThreadLink")                                                \
    MEMBER(ThreadStore, m_ThreadCount, 4, "ThreadStore.ThreadCount")                                                   \
    MEMBER(ThreadStore, m_UnstartedThreadCount, 4, "ThreadStore.UnstartedCount")                                       \
    MEMBER(ThreadStore, m_BackgroundThreadCount, 4, "ThreadStore.BackgroundCount")                                     \
    MEMBER(ThreadStore, m_PendingThreadCount, 4, "ThreadStore.PendingCount")                                           \
    MEMBER(ThreadStore, m_DeadThreadCount, 4, "ThreadStore.DeadCount")                                                 \
    MEMBER(ThreadStore, m_HoldingThread, 8, NULL)                                                                      \
    MEMBER(ThreadStore, m_holderthreadid, 4, NULL)                                                                     \
    MEMBER(SList, m_pHead, 8, NULL)                                                                                    \
    MEMBER(SList, m_pTail, 8, NULL)                                                                                    \
    MEMBER(IdDispenser, m_highest_id, 4, "IdDispenser.HighestId")                                                      \
    MEMBER(IdDispenser, m_idToThread, 8, "IdDispenser.IdToThread")                                                     \
    MEMBER(Thread, m_State, 4, "Thread.State")                                                                         \
    MEMBER(Thread, m_fPreemptiveGCDisabled, 4, "Thread.PreemptiveGCDisabled")                                          \
    MEMBER(Thread, m_pFrame, 8, "Thread.Frame")                                                                        \
    MEMBER(Thread, m_ThreadId, 4, "Thread.Id")                                                                         \
    MEMBER(Thread, m_alloc_context, 8, NULL)                                                                           \
    MEMBER(Thread, m_pRuntimeThreadLocals, 8, "Thread.RuntimeThreadLocals")                                            \
    MEMBER(Thread, m_Link, 8, "Thread.LinkNext")                                                                       \
    MEMBER(Thread, m_CacheStackBase, 8, "Thread.CachedStackBase")                                                      \
    MEMBER(Thread, m_CacheStackLimit, 8, "Thread.CachedStackLimit")                                                    \
    MEMBER(Thread, m_OSThreadId, 8, "Thread.OSId")                                                                     \
    MEMBER(Thread, m_ExposedObject, 8, "Thread.GCHandle")                                                              \
    MEMBER(Thread, m_LastThrownObjectHandle, 8, "Thread.LastThrownObject")                                             \
    MEMBER(Thread, m_pCurrentTracker, 8, "Thread.ExceptionTracker")                                                    \
    MEMBER(RuntimeThreadLocals, alloc_context, 8, "EEAllocContext.GCAllocationContext")                                \
    MEMBER(gc_alloc_context, alloc_ptr, 8, "GCAllocContext.Pointer")                                                   \
    MEMBER(gc_alloc_context, alloc_limit, 8, "GCAllocContext.Limit")                                                   \
    MEMBER(ExceptionTracker, m_hThrowable, 8, "ExceptionInfo.ThrownObject")                                            \
    MEMBER(ExceptionTracker, m_pPrevNestedInfo, 8, "ExceptionInfo.PreviousNestedInfo")                                 \
    MEMBER(Frame, m_Next, 8, "Frame.Next")                                                                             \
    MEMBER(GCFrame, m_Next, 8, "GCFrame.Next")                                                                         \
    MEMBER(GCFrame, m_pCurThread, 8, NULL)                                                                             \
    MEMBER(GCFrame, m_pObjRefs, 8, "GCFrame.ObjRefs")                                                                  \
    MEMBER(GCFrame, m_numObjRefs, 4, "GCFrame.NumObjRefs")                                                             \
    MEMBER(InlinedCallFrame, m_Datum, 8, NULL)                                                                         \
    MEMBER(InlinedCallFrame, m_pCallSiteSP, 8, "InlinedCallFrame.CallSiteSP")                                          \
    MEMBER(InlinedCallFrame, m_pCallerReturnAddress, 8, "InlinedCallFrame.CallerReturnAddress")                        \
    MEMBER(InlinedCallFrame, m_pCalleeSavedFP, 8, "InlinedCallFrame.CalleeSavedFP")                                    \
    MEMBER(HelperMethodFrame, m_FCallEntry, 8, NULL)                                                                   \
    MEMBER(HelperMethodFrame, m_CaptureFp, 8, NULL)                                                                    \
    MEMBER(HelperMethodFrame, m_CaptureIp, 8, NULL)                                                                    \
    MEMBER(HelperMethodFrame, m_CaptureSp, 8, NULL)                                                                    \
    MEMBER(FramedMethodFrame, m_pTransitionBlock, 8, "FramedMethodFrame.TransitionBlockPtr")                           \
    MEMBER(FramedMethodFrame, m_pMD, 8, NULL)                                                                          \
    MEMBER(TransitionBlock, m_FramePointer, 8, NULL)                                                                   \
    MEMBER(TransitionBlock, m_ReturnAddress, 8, "TransitionBlock.ReturnAddress")                                       \
    MEMBER(FaultingExceptionFrame, m_ctx, 8, "FaultingExceptionFrame.TargetContext")                                   \
    MEMBER(SoftwareExceptionFrame, m_Context, 8, "SoftwareExceptionFrame.TargetContext")                               \
    MEMBER(HijackFrame, m_ReturnAddress, 8, "HijackFrame.ReturnAddress")                                               \
    MEMBER(HijackFrame, m_Args, 8, "HijackFrame.HijackArgsPtr")                                                        \
    MEMBER(ResumableFrame, m_Regs, 8, "ResumableFrame.TargetContextPtr")                                               \
    MEMBER(CONTEXT, Fp, 8, NULL)                                                                                       \
    MEMBER(CONTEXT, Sp, 8, NULL)                                                                                       \
    MEMBER(CONTEXT, Pc, 8, NULL)                                                                                       \
    MEMBER(CONTEXT, Lr, 8, NULL)                                                                                       \
    MEMBER(ECHash, m_pNext, 8, NULL)                                                                                   \
    MEMBER(ECHash, m_pImplementation, 8, NULL)                                                                         \
    MEMBER(ECHash, m_pMD, 8, NULL)                                                                                     \
    MEMBER(AppDomain, m_Assemblies, 8, "AppDomain.DomainAssemblyList")                                                 \
    MEMBER(AppDomain, m_friendlyName, 8, "AppDomain.FriendlyName")                                                     \
    MEMBER(AppDomain, m_methodDescVersioningStateMap, 8, NULL)                                                         \
    MEMBER(SHash, m_tableSize, 4, NULL)                                                                                \
    MEMBER(LoaderAllocator, m_pLowFrequencyHeap, 8, "LoaderAllocator.LowFrequencyHeap")                                \
    MEMBER(LoaderAllocator, m_pHighFrequencyHeap, 8, "LoaderAllocator.HighFrequencyHeap")                              \
    MEMBER(LoaderAllocator, m_pStubHeap, 8, "LoaderAllocator.StubHeap")                                                \
    MEMBER(LoaderAllocator, m_pStaticsHeap, 8, "LoaderAllocator.StaticsHeap")                                          \
    MEMBER(LoaderAllocator, m_pFixupPrecodeHeap, 8, "LoaderAllocator.FixupPrecodeHeap")                                \
    MEMBER(LoaderAllocator, m_pNewStubPrecodeHeap, 8, "LoaderAllocator.NewStubPrecodeHeap")                            \
    MEMBER(UnlockedLoaderHeap, m_pFirstBlock, 8, NULL)                                                                 \
    MEMBER(UnlockedLoaderHeap, m_pPtrToEndOfCommittedRegion, 8, NULL)                                                  \
    MEMBER(LoaderHeapBlock, pNext, 8, NULL)                                                                            \
    MEMBER(LoaderHeapBlock, pVirtualAddress, 8, NULL)                                                                  \
    MEMBER(LoaderHeapBlock, dwVirtualSize, 8, NULL)                                                                    \
    MEMBER(ArrayListBase, m_count, 4, "ArrayListBase.Count")                                                           \
    MEMBER(ArrayListBase, m_firstBlock, 8, "ArrayListBase.FirstBlock")                                                 \
    MEMBER(ArrayListBlock, m_next, 8, "ArrayListBlock.Next")                                                           \
    MEMBER(ArrayListBlock, m_blockSize, 4, "ArrayListBlock.Size")                                                      \
    MEMBER(ArrayListBlock, m_array, 8, "ArrayListBlock.ArrayStart")                                                    \
    MEMBER(DomainAssembly, m_pModule, 8, NULL)                                                                         \
    MEMBER(DomainAssembly, m_pAssembly, 8, NULL)                                                                       \
    MEMBER(Assembly, m_pModule, 8, "Assembly.Module")                                                                  \
    MEMBER(Module, m_pSimpleName, 8, "Module.SimpleName")                                                              \
    MEMBER(Module, m_pPEAssembly, 8, "Module.PEAssembly")                                                              \
    MEMBER(Module, m_pAssembly, 8, "Module.Assembly")                                                                  \
    MEMBER(Module, m_loaderAllocator, 8, "Module.LoaderAllocator")                                                     \
    MEMBER(Module, m_FieldDefToDescMap, 8, "Module.FieldDefToDescMap")                                                 \
    MEMBER(Module, m_MemberRefMap, 8, "Module.MemberRefToDescMap")                                                     \
    MEMBER(Module, m_ManifestModuleReferencesMap, 8, "Module.ManifestModuleReferencesMap")                             \
    MEMBER(Module, m_TypeDefToMethodTableMap, 8, "Module.TypeDefToMethodTableMap")                                     \
    MEMBER(Module, m_MethodDefToDescMap, 8, "Module.MethodDefToDescMap")                                               \
    MEMBER(Module, m_pAvailableParamTypes, 8, "Module.AvailableTypeParams")                                            \
    MEMBER(Module, m_pInstMethodHashTable, 8, "Module.InstMethodHashTable")                                            \
    MEMBER(Module, m_pReadyToRunInfo, 8, "Module.ReadyToRunInfo")                                                      \
    MEMBER(Module, m_pDynamicMetadata, 8, "Module.DynamicMetadata")                                                    \
    MEMBER(DynamicMetadata, Size, 4, "DynamicMetadata.Size")                                                           \
    MEMBER(DynamicMetadata, Data, 1, "DynamicMetadata.Data")                                                           \
    MEMBER(LookupMapBase, pNext, 8, "ModuleLookupMap.Next")                                                            \
    MEMBER(LookupMapBase, pTable, 8, "ModuleLookupMap.TableData")                                                      \
    MEMBER(LookupMapBase, dwCount, 4, "ModuleLookupMap.Count")                                                         \
    MEMBER(EETypeHashTable, m_pBuckets, 8, "EETypeHashTable.Buckets")                                                  \
    MEMBER(EETypeHashTable, m_cBuckets, 4, NULL)                                                                       \
    MEMBER(VolatileEntry, m_sValue, 8, "EETypeHashTable.VolatileEntryValue")                                           \
    MEMBER(VolatileEntry, m_pNextEntry, 8, "EETypeHashTable.VolatileEntryNextEntry")                                   \
    MEMBER(PEAssembly, m_PEImage, 8, "PEAssembly.PEImage")                                                             \
    MEMBER(PEAssembly, m_pMDImport, 8, "PEAssembly.MDImport")                                                          \
    MEMBER(MDInternalRW, m_pStgdb, 8, "MDInternalRW.Stgdb")                                                            \
    MEMBER(CMiniMdRW, m_Tables, 8, "CMiniMdRW.Tables")                                                                 \
    MEMBER(CMiniMdRW, m_StringHeap, 8, "CMiniMdRW.StringHeap")                                                         \
    MEMBER(CMiniMdRW, m_BlobHeap, 8, "CMiniMdRW.BlobHeap")                                                             \
    MEMBER(PEAssembly, m_pHostAssembly, 8, NULL)                                                                       \
    MEMBER(BinderAssembly, m_pBinder, 8, NULL)                                                                         \
    MEMBER(AssemblyBinder, m_ptrManagedAssemblyLoadContext, 8, "AssemblyBinder.AssemblyLoadContext")                   \
    MEMBER(PEImage, m_path, 8, NULL)                                                                                   \
    MEMBER(PEImage, m_pFlatLayout, 8, NULL)                                                                            \
    MEMBER(PEImage, m_pLoadedLayout, 8, "PEImage.LoadedImageLayout")                                                   \
    MEMBER(PEImageLayout, m_base, 8, "PEImageLayout.Base")                                                             \
    MEMBER(PEImageLayout, m_size, 4, "PEImageLayout.Size")                                                             \
    MEMBER(PEImageLayout, m_flags, 4, "PEImageLayout.Flags")                                                           \
    MEMBER(MethodTable, m_dwFlags, 4, "MethodTable.MTFlags")                                                           \
    MEMBER(MethodTable, m_BaseSize, 4, "MethodTable.BaseSize")                                                         \
    MEMBER(MethodTable, m_dwFlags2, 4, "MethodTable.MTFlags2")                                                         \
    MEMBER(MethodTable, m_wNumVirtuals, 2, "MethodTable.NumVirtuals")                                                  \
    MEMBER(MethodTable, m_wNumInterfaces, 2, "MethodTable.NumInterfaces")                                              \
    MEMBER(MethodTable, m_pParentMethodTable, 8, "MethodTable.ParentMethodTable")                                      \
    MEMBER(MethodTable, m_pModule, 8, "MethodTable.Module")                                                            \
    MEMBER(MethodTable, m_pEEClass, 8, "MethodTable.EEClassOrCanonMT")                                                 \
    MEMBER(MethodTable, m_pInterfaceMap, 8, NULL)                                                                      \
    MEMBER(MethodTable, m_pPerInstInfo, 8, "MethodTable.PerInstInfo")                                                  \
    MEMBER(GenericsDictInfo, m_wNumDicts, 2, "GenericsDictInfo.NumDicts")                                              \
    MEMBER(GenericsDictInfo, m_wNumTyPars, 2, "GenericsDictInfo.NumTypeArgs")                                          \
    MEMBER(TypeDesc, m_typeAndFlags, 4, "TypeDesc.TypeAndFlags")                                                       \
    MEMBER(ParamTypeDesc, m_Arg, 8, "ParamTypeDesc.TypeArg")                                                           \
    MEMBER(TypeVarTypeDesc, m_pModule, 8, "TypeVarTypeDesc.Module")                                                    \
    MEMBER(TypeVarTypeDesc, m_index, 4, NULL)                                                                          \
    MEMBER(TypeVarTypeDesc, m_token, 4, "TypeVarTypeDesc.Token")                                                       \
    MEMBER(EEClass, m_szDebugClassName, 8, NULL)                                                                       \
    MEMBER(EEClass, m_pMethodTable, 8, "EEClass.MethodTable")                                                          \
    MEMBER(EEClass, m_pFieldDescList, 8, "EEClass.FieldDescList")                                                      \
    MEMBER(EEClass, m_pChunks, 8, "EEClass.MethodDescChunk")                                                           \
    MEMBER(EEClass, m_dwAttrClass, 4, "EEClass.CorTypeAttr")                                                           \
    MEMBER(EEClass, m_NormType, 1, "EEClass.InternalCorElementType")                                                   \
    MEMBER(EEClass, m_cbFixedEEClassFields, 1, NULL)                                                                   \
    MEMBER(EEClass, m_NumInstanceFields, 2, "EEClass.NumInstanceFields")                                               \
    MEMBER(EEClass, m_NumStaticFields, 2, "EEClass.NumStaticFields")                                                   \
    MEMBER(Module, m_TypeRefToMethodTableMap, 8, "Module.TypeRefToMethodTableMap")                                     \
    MEMBER(Module, m_ModuleID, 8, NULL)                                                                                \
    MEMBER(MethodTable, m_pAuxiliaryData, 8, "MethodTable.AuxiliaryData")                                              \
    MEMBER(DynamicStaticsInfo, m_pGCStatics, 8, "DynamicStaticsInfo.GCStatics")                                        \
    MEMBER(DynamicStaticsInfo, m_pNonGCStatics, 8, "DynamicStaticsInfo.NonGCStatics")                                  \
    MEMBER(DynamicStaticsInfo, m_pMethodTable, 8, NULL)                                                                \
    MEMBER(DomainLocalModule, m_pDynamicClassTable, 8, NULL)                                                           \
    MEMBER(DomainLocalModule, m_aDynamicEntries, 8, NULL)                                                              \
    MEMBER(DomainLocalModule, m_pGCStatics, 8, NULL)                                                                   \
    MEMBER(GenericsStaticsInfo, m_DynamicTypeID, 8, NULL)                                                              \
    MEMBER(Thread, m_ThreadLocalDataPtr, 8, "Thread.ThreadLocalDataPtr")                                               \
    MEMBER(Thread, m_ThreadLocalBlock, 8, NULL)                                                                        \
    MEMBER(ThreadLocalData, pNonCollectibleTlsArrayData, 8, "ThreadLocalData.NonCollectibleTlsArrayData")              \
    MEMBER(ThreadStaticsInfo, NonGCTlsIndex, 4, "ThreadStaticsInfo.NonGCTlsIndex")                                     \
    MEMBER(ThreadStaticsInfo, GCTlsIndex, 4, "ThreadStaticsInfo.GCTlsIndex")                                           \
    MEMBER(ThreadLocalBlock, m_pTLMTable, 8, NULL)                                                                     \
    MEMBER(ThreadLocalBlock, m_TLMTableSize, 8, NULL)                                                                  \
    MEMBER(ThreadLocalModule, m_pGCStatics, 8, NULL)                                                                   \
    MEMBER(DomainLocalModule, m_ModuleIndex, 8, NULL)                                                                  \
    MEMBER(FieldDesc, m_pMTOfEnclosingClass, 8, NULL)                                                                  \
    MEMBER(FieldDesc, m_dword1, 4, NULL)                                                                               \
    MEMBER(FieldDesc, m_dword2, 4, NULL)                                                                               \
    MEMBER(MethodDescChunk, m_methodTable, 8, "MethodDescChunk.MethodTable")                                           \
    MEMBER(MethodDescChunk, m_next, 8, "MethodDescChunk.Next")                                                         \
    MEMBER(MethodDescChunk, m_size, 1, "MethodDescChunk.Size")                                                         \
    MEMBER(MethodDescChunk, m_count, 1, "MethodDescChunk.Count")                                                       \
    MEMBER(MethodDescChunk, m_flagsAndTokenRange, 2, "MethodDescChunk.FlagsAndTokenRange")                             \
    MEMBER(MethodDescChunk, m_pTemporaryEntryPoints, 8, NULL)                                                          \
    MEMBER(MethodDesc, m_wFlags3AndTokenRemainder, 4, "MethodDesc.Flags3AndTokenRemainder")                            \
    MEMBER(MethodDesc, m_pszDebugMethodName, 8, NULL)                                                                  \
    MEMBER(MethodDesc, m_pszDebugMethodSignature, 8, NULL)                                                             \
    MEMBER(MethodDesc, m_chunkIndex, 1, "MethodDesc.ChunkIndex")                                                       \
    MEMBER(MethodDesc, m_wSlotNumber, 2, "MethodDesc.Slot")                                                            \
    MEMBER(MethodDesc, m_wFlags, 2, "MethodDesc.Flags")                                                                \
    MEMBER(MethodDesc, m_codeData, 8, "MethodDesc.CodeData")                                                           \
    MEMBER(MethodDescCodeData, TemporaryEntryPoint, 8, "MethodDescCodeData.TemporaryEntryPoint")                       \
    MEMBER(MethodDescCodeData, VersioningState, 8, "MethodDescCodeData.VersioningState")                               \
    MEMBER(MethodDescVersioningState, m_pMethodDesc, 8, NULL)                                                          \
    MEMBER(MethodDescVersioningState, m_flags, 1, "MethodDescVersioningState.Flags")                                   \
    MEMBER(MethodDescVersioningState, m_pFirstVersionNode, 8, "MethodDescVersioningState.NativeCodeVersionNode")       \
    MEMBER(NativeCodeVersionNode, m_pNativeCode, 8, "NativeCodeVersionNode.NativeCode")                                \
    MEMBER(NativeCodeVersionNode, m_pMethodDesc, 8, "NativeCodeVersionNode.MethodDesc")                                \
    MEMBER(NativeCodeVersionNode, m_parentId, 8, "NativeCodeVersionNode.ILVersionId")                                  \
    MEMBER(NativeCodeVersionNode, m_pNextMethodDescSibling, 8, "NativeCodeVersionNode.Next")                           \
    MEMBER(NativeCodeVersionNode, m_optTier, 4, "NativeCodeVersionNode.OptimizationTier")                              \
    MEMBER(NativeCodeVersionNode, m_flags, 4, "NativeCodeVersionNode.Flags")                                           \
    MEMBER(MethodTableAuxiliaryData, m_offsetToNonVirtualSlots, 2, "MethodTableAuxiliaryData.OffsetToNonVirtualSlots") \
    MEMBER(InstantiatedMethodDesc, m_pPerInstInfo, 8, "InstantiatedMethodDesc.PerInstInfo")                            \
    MEMBER(InstantiatedMethodDesc, m_wFlags2, 2, "InstantiatedMethodDesc.Flags2")                                      \
    MEMBER(InstantiatedMethodDesc, m_wNumGenericArgs, 2, "InstantiatedMethodDesc.NumGenericArgs")                      \
    MEMBER(StoredSigMethodDesc, m_pSig, 8, "StoredSigMethodDesc.Sig")                                                  \
    MEMBER(StoredSigMethodDesc, m_cSig, 4, "StoredSigMethodDesc.cSig")                                                 \
    MEMBER(DynamicMethodDesc, m_pszMethodName, 8, "DynamicMethodDesc.MethodName")                                      \
    MEMBER(FixupPrecodeData, Target, 8, NULL)                                                                          \
    MEMBER(FixupPrecodeData, MethodDesc, 8, "FixupPrecodeData.MethodDesc")                                             \
    MEMBER(FixupPrecodeData, PrecodeFixupThunk, 8, NULL)                                                               \
    MEMBER(StubPrecodeData, MethodDesc, 8, "StubPrecodeData.SecretParam")                                              \
    MEMBER(StubPrecodeData, Target, 8, NULL)                                                                           \
    MEMBER(StubPrecodeData, Type, 1, "StubPrecodeData.Type")                                                           \
    MEMBER(CallCountingStubData, TargetForMethod, 8, NULL)                                                             \
    MEMBER(CallCountingStubData, TargetForThresholdReached, 8, NULL)                                                   \
    MEMBER(RangeSectionFragment, pRangeSectionFragmentNext, 8, "RangeSectionFragment.Next")                            \
    MEMBER(RangeSectionFragment, begin, 8, "RangeSectionFragment.RangeBegin")                                          \
    MEMBER(RangeSectionFragment, end, 8, "RangeSectionFragment.RangeEndOpen")                                          \
    MEMBER(RangeSectionFragment, pRangeSection, 8, "RangeSectionFragment.RangeSection")                                \
    MEMBER(RangeSection, begin, 8, "RangeSection.RangeBegin")                                                          \
    MEMBER(RangeSection, end, 8, "RangeSection.RangeEndOpen")                                                          \
    MEMBER(RangeSection, _flags, 4, "RangeSection.Flags")                                                              \
    MEMBER(RangeSection, _pR2RModule, 8, "RangeSection.R2RModule")                                                     \
    MEMBER(RangeSection, _pHeapList, 8, "RangeSection.HeapList")                                                       \
    MEMBER(RangeSection, pnext, 8, NULL)                                                                               \
    MEMBER(HeapList, startAddress, 8, "CodeHeapListNode.StartAddress")                                                 \
    MEMBER(HeapList, endAddress, 8, "CodeHeapListNode.EndAddress")                                                     \
    MEMBER(HeapList, mapBase, 8, "CodeHeapListNode.MapBase")                                                           \
    MEMBER(HeapList, pHdrMap, 8, "CodeHeapListNode.HeaderMap")                                                         \
    MEMBER(RealCodeHeader, phdrDebugInfo, 8, "RealCodeHeader.DebugInfo")                                               \
    MEMBER(RealCodeHeader, phdrJitEHInfo, 8, "RealCodeHeader.EHInfo")                                                  \
    MEMBER(RealCodeHeader, phdrJitGCInfo, 8, "RealCodeHeader.GCInfo")                                                  \
    MEMBER(RealCodeHeader, phdrMDesc, 8, "RealCodeHeader.MethodDesc")                                                  \
    MEMBER(RealCodeHeader, nUnwindInfos, 4, "RealCodeHeader.NumUnwindInfos")                                           \
    MEMBER(RealCodeHeader, unwindInfos, 4, "RealCodeHeader.UnwindInfos")                                               \
    MEMBER(EE_ILEXCEPTION, Clauses, 1, "EEILException.Clauses")                                                        \
    MEMBER(PatchpointInfo, m_numberOfLocals, 4, "PatchpointInfo.LocalCount")                                           \
    MEMBER(RUNTIME_FUNCTION, BeginAddress, 4, "RuntimeFunction.BeginAddress")                                          \
    MEMBER(RUNTIME_FUNCTION, EndAddress, 4, "RuntimeFunction.EndAddress")                                              \
    MEMBER(RUNTIME_FUNCTION, UnwindData, 4, "RuntimeFunction.UnwindData")                                              \
    MEMBER(ReadyToRunInfo, m_pCompositeInfo, 8, "ReadyToRunInfo.CompositeInfo")                                        \
    MEMBER(ReadyToRunInfo, m_pRuntimeFunctions, 8, "ReadyToRunInfo.RuntimeFunctions")                                  \
    MEMBER(ReadyToRunInfo, m_nRuntimeFunctions, 4, "ReadyToRunInfo.NumRuntimeFunctions")                               \
    MEMBER(ReadyToRunInfo, m_entryPointToMethodDescMap, 8, "ReadyToRunInfo.EntryPointToMethodDescMap")                 \
    MEMBER(HashMap, m_rgBuckets, 8, "HashMap.Buckets")                                                                 \
    MEMBER(Bucket, m_rgValues, 8, "Bucket.Values")                                                                     \
    MEMBER(StringObject, m_StringLength, 4, "String.m_StringLength")                                                   \
    MEMBER(StringObject, m_FirstChar, 2, "String.m_FirstChar")                                                         \
    MEMBER(ArrayBase, m_NumComponents, 4, "Array.m_NumComponents")                                                     \
    MEMBER(ThreadBaseObject, m_Name, 8, NULL)                                                                          \
    MEMBER(ExceptionObject, _message, 8, "Exception._message")                                                         \
    MEMBER(ExceptionObject, _innerException, 8, "Exception._innerException")                                           \
    MEMBER(ExceptionObject, _stackTrace, 8, "Exception._stackTrace")                                                   \
    MEMBER(ExceptionObject, _HResult, 4, "Exception._HResult")                                                         \
    MEMBER(StackTraceArrayHeader, m_size, 4, NULL)                                                                     \
    MEMBER(StackTraceElement, ip, 8, NULL)                                                                             \
    MEMBER(StackTraceElement, sp, 8, NULL)                                                                             \
    MEMBER(StackTraceElement, pFunc, 8, NULL)                                                                          \
    MEMBER(SyncBlockCache, m_FreeSyncTableIndex, 4, NULL)                                                              \
    MEMBER(SyncTableEntry, m_SyncBlock, 8, "SyncTableEntry.SyncBlock")                                                 \
    MEMBER(SyncTableEntry, m_Object, 8, NULL)                                                                          \
    MEMBER(AwareLock, m_lockState, 4, NULL)                                                                            \
    MEMBER(AwareLock, m_Recursion, 4, NULL)                                                                            \
    MEMBER(AwareLock, m_HoldingThread, 8, NULL)                                                                        \
    MEMBER(AwareLock, m_HoldingThreadId, 4, NULL)                                                                      \
    MEMBER(SyncBlock, m_Lock, 8, NULL)                                                                                 \
    MEMBER(SyncBlock, m_thinLock, 4, NULL)                                                                             \
    MEMBER(StressLog, facilitiesToLog, 4, "StressLog.LoggedFacilities")                                                \
    MEMBER(StressLog, levelToLog, 4, "StressLog.Level")                                                                \
    MEMBER(StressLog, MaxSizePerThread, 4, "StressLog.MaxSizePerThread")                                               \
    MEMBER(StressLog, MaxSizeTotal, 4, "StressLog.MaxSizeTotal")                                                       \
    MEMBER(StressLog, totalChunk, 4, "StressLog.TotalChunks")                                                          \
    MEMBER(StressLog, logs, 8, "StressLog.Logs")                                                                       \
    MEMBER(StressLog, tickFrequency, 8, "StressLog.TickFrequency")                                                     \
    MEMBER(StressLog, startTimeStamp, 8, "StressLog.StartTimestamp")                                                   \
    MEMBER(StressLog, modules, 8, "StressLog.Modules")                                                                 \
    MEMBER(ThreadStressLog, next, 8, "ThreadStressLog.Next")                                                           \
    MEMBER(ThreadStressLog, threadId, 8, "ThreadStressLog.ThreadId")                                                   \
    MEMBER(ThreadStressLog, writeHasWrapped, 1, "ThreadStressLog.WriteHasWrapped")                                     \
    MEMBER(ThreadStressLog, curPtr, 8, "ThreadStressLog.CurrentPtr")                                                   \
    MEMBER(ThreadStressLog, chunkListTail, 8, "ThreadStressLog.ChunkListTail")                                         \
    MEMBER(ThreadStressLog, curWriteChunk, 8, "ThreadStressLog.CurrentWriteChunk")                                     \
    MEMBER(StressLogChunk, next, 8, "StressLogChunk.Next")                                                             \
    MEMBER(StressLogChunk, buf, 1, "StressLogChunk.Buf")                                                               \
    MEMBER(GcDacVars, generation_size, 8, NULL)                                                                        \
    MEMBER(GcDacVars, total_generation_count, 8, NULL)                                                                 \
    MEMBER(GcDacVars, generation_table, 8, NULL)                                                                       \
    MEMBER(GcDacVars, current_c_gc_state, 8, NULL)                                                                     \
    MEMBER(GcDacVars, ephemeral_heap_segment, 8, NULL)                                                                 \
    MEMBER(GcDacVars, alloc_allocated, 8, NULL)                                                                        \
    MEMBER(GcDacVars, n_heaps, 8, NULL)                                                                                \
    MEMBER(GcDacVars, g_heaps, 8, NULL)                                                                                \
    MEMBER(GcDacVars, gc_structures_invalid_cnt, 8, NULL)                                                              \
    MEMBER(GcDacVars, gc_heap_field_offsets, 8, NULL)                                                                  \
    MEMBER(GcDacVars, generation_field_offsets, 8, NULL)                                                               \
    MEMBER(GcDacVars, gc_global_mechanisms, 8, NULL)                                                                   \
    MEMBER(GcDacVars, interesting_data_per_heap, 8, NULL)                                                              \
    MEMBER(GcDacVars, compact_reasons_per_heap, 8, NULL)                                                               \
    MEMBER(GcDacVars, expand_mechanisms_per_heap, 8, NULL)                                                             \
    MEMBER(GcDacVars, interesting_mechanism_bits_per_heap, 8, NULL)                                                    \
    MEMBER(card_table_info, mark_array, 8, NULL)                                                                       \
    MEMBER(gc_heap_field_offsets, interesting_data_per_heap, 4, NULL)                                                  \
    MEMBER(gc_heap_field_offsets, compact_reasons_per_heap, 4, NULL)                                                   \
    MEMBER(gc_heap_field_offsets, expand_mechanisms_per_heap, 4, NULL)                                                 \
    MEMBER(gc_heap_field_offsets, interesting_mechanism_bits_per_heap, 4, NULL)                                        \
    MEMBER(gc_heap_field_offsets, alloc_allocated, 4, NULL)                                                            \
    MEMBER(gc_heap_field_offsets, ephemeral_heap_segment, 4, NULL)                                                     \
    MEMBER(gc_heap_field_offsets, generation_table, 4, NULL)                                                           \
    MEMBER(generation_field_offsets, allocation_start, 4, NULL)                                                        \
    MEMBER(gc_heap, alloc_allocated, 8, NULL)                                                                          \
    MEMBER(gc_heap, ephemeral_heap_segment, 8, NULL)                                                                   \
    MEMBER(gc_heap, generation_table, 8, NULL)                                                                         \
    MEMBER(GcDacVars, finalize_queue, 8, NULL)                                                                         \
    MEMBER(GcDacVars, oom_info, 8, NULL)                                                                               \
    MEMBER(gc_heap_field_offsets, oom_info, 4, NULL)                                                                   \
    MEMBER(oom_history, reason, 4, NULL)                                                                               \
    MEMBER(oom_history, alloc_size, 8, NULL)                                                                           \
    MEMBER(oom_history, gc_index, 8, NULL)                                                                             \
    MEMBER(GcDacVars, bookkeeping_start, 8, NULL)                                                                      \
    MEMBER(card_table_info, lowest_address, 8, NULL)                                                                   \
    MEMBER(card_table_info, highest_address, 8, NULL)                                                                  \
    MEMBER(GcDacVars, handle_table_map, 8, NULL)                                                                       \
    MEMBER(gc_heap_field_offsets, finalize_queue, 4, NULL)                                                             \
    MEMBER(gc_heap, finalize_queue, 8, NULL)                                                                           \
    MEMBER(generation, allocation_start, 8, NULL)                                                                      \
    MEMBER(heap_segment, reserved, 8, NULL)                                                                            \
    MEMBER(HandleTableMap, pBuckets, 8, NULL)                                                                          \
    MEMBER(HandleTableBucket, pTable, 8, NULL)                                                                         \
    MEMBER(HandleTable, pSegmentList, 8, NULL)                                                                         \
    MEMBER(TableSegment, rgBlockType, 1, NULL)                                                                         \
    MEMBER(TableSegment, rgUserData, 1, NULL)                                                                          \
    MEMBER(TableSegment, pNextSegment, 8, NULL)                                                                        \
    MEMBER(TableSegment, pHandleTable, 8, NULL)                                                                        \
    MEMBER(TableSegment, bEmptyLine, 1, NULL)                                                                          \
    MEMBER(TableSegment, rgValue, 8, NULL)                                                                             \
    MEMBER(generation, allocation_context, 8, NULL)                                                                    \
    MEMBER(generation, start_segment, 8, NULL)                                                                         \
    MEMBER(heap_segment, allocated, 8, NULL)                                                                           \
    MEMBER(heap_segment, committed, 8, NULL)                                                                           \
    MEMBER(heap_segment, mem, 8, NULL)                                                                                 \
    MEMBER(heap_segment, flags, 8, NULL)                                                                               \
    MEMBER(heap_segment, next, 8, NULL)

/* SIZE(type, its name in the contract descriptor or NULL) */
#define LAYOUT_SIZES(SIZE)                                                                                             \
    SIZE(Thread, NULL)                                                                                                 \
    SIZE(TransitionBlock, "TransitionBlock.!")                                                                         \
    SIZE(PatchpointInfo, "PatchpointInfo.!")                                                                           \
    SIZE(MethodTable, "MethodTable.!")                                                                                 \
    SIZE(GenericsDictInfo, NULL)                                                                                       \
    SIZE(DynamicStaticsInfo, "DynamicStaticsInfo.!")                                                                   \
    SIZE(DynamicClassInfo, NULL)                                                                                       \
    SIZE(ThreadStaticsInfo, "ThreadStaticsInfo.!")                                                                     \
    SIZE(FieldDesc, NULL)                                                                                              \
    SIZE(MethodDescChunk, "MethodDescChunk.!")                                                                         \
    SIZE(MethodDesc, "MethodDesc.!")                                                                                   \
    SIZE(FCallMethodDesc, "FCallMethodDesc.!")                                                                         \
    SIZE(NDirectMethodDesc, "PInvokeMethodDesc.!")                                                                     \
    SIZE(EEImplMethodDesc, "EEImplMethodDesc.!")                                                                       \
    SIZE(ArrayMethodDesc, "ArrayMethodDesc.!")                                                                         \
    SIZE(InstantiatedMethodDesc, "InstantiatedMethodDesc.!")                                                           \
    SIZE(DynamicMethodDesc, "DynamicMethodDesc.!")                                                                     \
    SIZE(CLRToCOMCallMethodDesc, "CLRToCOMCallMethodDesc.!")                                                           \
    SIZE(MethodImpl, "MethodImpl.!")                                                                                   \
    SIZE(AsyncMethodData, "AsyncMethodData.!")                                                                         \
    SIZE(FixupPrecode, NULL)                                                                                           \
    SIZE(StubPrecode, NULL)                                                                                            \
    SIZE(RUNTIME_FUNCTION, "RuntimeFunction.!")                                                                        \
    SIZE(EE_ILEXCEPTION_CLAUSE, "EEExceptionClause.!")                                                                 \
    SIZE(card_table_info, NULL)                                                                                        \
    SIZE(Bucket, "Bucket.!")                                                                                           \
    SIZE(ArrayBase, "Array.!")                                                                                         \
    SIZE(StackTraceArrayHeader, NULL)                                                                                  \
    SIZE(StackTraceElement, NULL)                                                                                      \
    SIZE(SyncTableEntry, "SyncTableEntry.!")

/* CONSTANT(name, the contract descriptor's global of that value or NULL) */
#define LAYOUT_CONSTANTS(CONSTANT)                                                                                     \
    CONSTANT(token_remainder_bits, "MethodDescTokenRemainderBitCount")                                                 \
    CONSTANT(type_row_shift, NULL)          /* in MethodTable.m_dwFlags2 */                                            \
    CONSTANT(module_override_flag, NULL)    /* ditto; without it, m_pModule is always the defining module */           \
    CONSTANT(stable_entry_point_flag, NULL) /* in the first four bytes of a MethodDesc */                              \
    CONSTANT(has_precode_flag, NULL)                                                                                   \
    CONSTANT(unboxing_stub_flag, NULL)                                                                                 \
    CONSTANT(tiered_flag, NULL)                                                                                        \
    CONSTANT(generic_definition_kind, NULL) /* in InstantiatedMethodDesc.m_wFlags2; 1 unless given */                  \
    CONSTANT(full_slot_flag, NULL)        /* in MethodDesc.m_wFlags; where it is clear, a slot number has ten bits */  \
    CONSTANT(native_code_slot_flag, NULL) /* where it is not in MethodDesc.m_wFlags */                                 \
    CONSTANT(stub_page_size, NULL)        /* from a precode to its data */                                             \
    CONSTANT(fixup_code_offset, NULL)     /* where a FixupPrecode's target points until the method is prepared */      \
    CONSTANT(debug_info_format, NULL)     /* an enum debug_info_format */                                              \
    CONSTANT(stub_precode_type, NULL)                                                                                  \
    CONSTANT(import_precode_type, NULL)                                                                                \
    CONSTANT(thin_lock_owner_bits, NULL)                                                                               \
    CONSTANT(unused_header_bits, NULL) /* of an object's header */                                                     \
    CONSTANT(gc_info_version, NULL)                                                                                    \
    CONSTANT(handle_data_type, NULL) /* of the blocks that hold other handles' data */                                 \
    CONSTANT(fcall_buckets, NULL)                                                                                      \
    CONSTANT(links_point_to_threads, NULL) /* and not to the next link */                                              \
    CONSTANT(tracker_holds_object, NULL)   /* and not a handle of it */                                                \
    CONSTANT(holder_is_stack_base, NULL)   /* in ThreadStore.m_holderthreadid, and not a thread id */                  \
    CONSTANT(hijack_spare_words, NULL)     /* between the saved registers and the return address */                    \
    CONSTANT(generation_count, NULL)       /* where GcDacVars does not tell */                                         \
    CONSTANT(frames_have_vtables, NULL)    /* if so, frame.* are indices of g_dacTable and not identifiers */

/*
 * GLOBAL(name, its C++ name, its name in the contract descriptor or NULL). A layout file gives its index in g_dacTable.
 */
#define LAYOUT_GLOBALS(GLOBAL)                                                                                         \
    GLOBAL(g_codeRangeMap, "ExecutionManager::g_codeRangeMap", "ExecutionManagerCodeRangeMapAddress")                  \
    GLOBAL(m_CodeRangeList, "ExecutionManager::m_CodeRangeList", NULL)                                                 \
    GLOBAL(s_pThreadStore, "ThreadStore::s_pThreadStore", "ThreadStore")                                               \
    GLOBAL(g_pFinalizerThread, "g_pFinalizerThread", "FinalizerThread")                                                \
    GLOBAL(g_pSuspensionThread, "g_pSuspensionThread", "GCThread")                                                     \
    GLOBAL(g_heap_type, "g_heap_type", NULL)                                                                           \
    GLOBAL(g_gcDacGlobals, "g_gcDacGlobals", NULL)                                                                     \
    GLOBAL(m_pTheAppDomain, "AppDomain::m_pTheAppDomain", "AppDomain")                                                 \
    GLOBAL(m_pSystemDomain, "SystemDomain::m_pSystemDomain", "SystemDomain")                                           \
    GLOBAL(g_pThinLockThreadIdDispenser, "g_pThinLockThreadIdDispenser", "ThinlockThreadIdDispenser")                  \
    GLOBAL(g_pObjectClass, "g_pObjectClass", "ObjectMethodTable")                                                      \
    GLOBAL(g_pStringClass, "g_pStringClass", "StringMethodTable")                                                      \
    GLOBAL(g_pExceptionClass, "g_pExceptionClass", "ExceptionMethodTable")                                             \
    GLOBAL(g_pFreeObjectMethodTable, "g_pFreeObjectMethodTable", "FreeObjectMethodTable")                              \
    GLOBAL(gFCallMethods, "gFCallMethods", NULL)                                                                       \
    GLOBAL(g_pSyncTable, "g_pSyncTable", "SyncTableEntries")                                                           \
    GLOBAL(s_pSyncBlockCache, "SyncBlockCache::s_pSyncBlockCache", NULL)

/* FRAME(class, how it records its caller) */
#define LAYOUT_FRAMES(FRAME)                                                                                           \
    FRAME(InlinedCallFrame, FRAME_INLINED_CALL)                                                                        \
    FRAME(HelperMethodFrame, FRAME_HELPER)                                                                             \
    FRAME(HelperMethodFrame_1OBJ, FRAME_HELPER)                                                                        \
    FRAME(HelperMethodFrame_2OBJ, FRAME_HELPER)                                                                        \
    FRAME(HelperMethodFrame_3OBJ, FRAME_HELPER)                                                                        \
    FRAME(HelperMethodFrame_PROTECTOBJ, FRAME_HELPER)                                                                  \
    FRAME(FaultingExceptionFrame, FRAME_FAULT)                                                                         \
    FRAME(SoftwareExceptionFrame, FRAME_THROW)                                                                         \
    FRAME(ResumableFrame, FRAME_RESUMABLE)                                                                             \
    FRAME(RedirectedThreadFrame, FRAME_RESUMABLE)                                                                      \
    FRAME(PrestubMethodFrame, FRAME_TRANSITION)                                                                        \
    FRAME(CallCountingHelperFrame, FRAME_TRANSITION)                                                                   \
    FRAME(StubDispatchFrame, FRAME_TRANSITION)                                                                         \
    FRAME(ExternalMethodFrame, FRAME_TRANSITION)                                                                       \
    FRAME(DynamicHelperFrame, FRAME_TRANSITION)                                                                        \
    FRAME(PInvokeCalliFrame, FRAME_TRANSITION)                                                                         \
    FRAME(ResolveHelperFrame, FRAME_TRANSITION)                                                                        \
    FRAME(MulticastFrame, FRAME_TRANSITION)                                                                            \
    FRAME(HijackFrame, FRAME_HIJACK)                                                                                   \
    FRAME(FuncEvalFrame, FRAME_MARKER)                                                                                 \
    FRAME(ProtectByRefsFrame, FRAME_MARKER)                                                                            \
    FRAME(ProtectValueClassFrame, FRAME_MARKER)                                                                        \
    FRAME(DebuggerClassInitMarkFrame, FRAME_MARKER)                                                                    \
    FRAME(DebuggerExitFrame, FRAME_MARKER)                                                                             \
    FRAME(DebuggerU2MCatchHandlerFrame, FRAME_MARKER)                                                                  \
    FRAME(ExceptionFilterFrame, FRAME_MARKER)
