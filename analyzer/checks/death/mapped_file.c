/* SIGBUS in a mapped file: the kernel could not bring in the page. */
#include "checks/death/death.h"

bool report_mapped_file(const struct death *death)
{
    struct check *check = death->check;
    const struct dump *dump = check->target->dump;
    struct signal_frame fault = death_fault(death);
    const struct dump_mapping *mapping = fault.has_fault_address ? dump_mapping_at(dump, fault.fault_address) : NULL;
    /* arm64 also raises SIGBUS for an atomic access that is not aligned. */
    if (!mapping || strcmp(fault.name, "SIGBUS") != 0 || (dump->arch->id == ARCH_ARM64 && fault.fault_address % 8))
        return false;
    uint64_t offset = mapping->file_offset + (fault.fault_address - mapping->start);
    struct culprit culprit = find_culprit(death, death_top(death));
    struct finding *finding = add_finding(
        check, FINDING_MAPPED_FILE, "SIGBUS in %s, on %s: offset %" PRIu64 " of the mapped file %s could not be read",
        culprit.function, describe_thread(check, death->thread), offset, mapping->path);
    add_thread(finding, death->thread);
    add_evidence(finding, "signal", json_string(fault.name));
    add_evidence(finding, "fault_address", json_address(fault.fault_address));
    add_evidence(finding, "path", json_text(mapping->path));
    add_evidence(finding, "offset", json_integer((json_int_t)(offset & INT64_MAX)));
    add_culprit(death, finding, &culprit);
    add_detail(check, finding,
               "the file was truncated or overwritten while it was mapped, so that the offset lies past its end; or "
               "its disk is full or gone");
    add_faulting_instruction(death, finding);
    finding->subject = mask_numbers(path_name(mapping->path), &check->analysis->arena);
    return true;
}
