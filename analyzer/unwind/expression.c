#include "unwind/expression.h"

#include <dwarf.h>

#include "base/budgets.h"

enum {
    STACK_DEPTH = 64,
    X64_PC_COLUMN = 16,
};

struct machine {
    struct process *process;
    const struct registers *registers;
    struct cursor code; /* its `failed` stands for every kind of failure */
    uint64_t stack[STACK_DEPTH];
    size_t depth;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < STACK_DEPTH)
        machine->stack[machine->depth++] = value;
    else
        machine->code.failed = true;
}

static uint64_t peek(struct machine *machine, size_t index)
{
    if (index < machine->depth)
        return machine->stack[machine->depth - 1 - index];
    machine->code.failed = true;
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static void push_register(struct machine *machine, uint64_t number)
{
    uint64_t offset = (uint64_t)cursor_sleb(&machine->code);
    if (machine->process->arch->id == ARCH_X64 && number == X64_PC_COLUMN)
        push(machine, machine->registers->pc + offset);
    else if (number < MAX_REGISTERS && register_known(machine->registers, (unsigned)number))
        push(machine, machine->registers->value[number] + offset);
    else
        machine->code.failed = true;
}

static void dereference(struct machine *machine, size_t size)
{
    uint64_t value = 0;
    if (size > sizeof value || !memory_readable(process_read(machine->process, pop(machine), &value, size)))
        machine->code.failed = true;
    push(machine, value);
}

/* The constants come in pairs, unsigned and signed, of 1, 2, 4 and 8 bytes. */
static void push_constant(struct machine *machine, unsigned kind)
{
    unsigned size = 1U << kind / 2;
    uint64_t value = bytes_integer(cursor_bytes(&machine->code, size), 0, size);
    push(machine, kind % 2 ? sign_extend(value, size * 8) : value);
}

static void jump(struct machine *machine, bool taken)
{
    uint64_t distance = sign_extend(cursor_u16(&machine->code), 16);
    if (taken && !machine->code.failed)
        machine->code = cursor_at(machine->code.bytes, machine->code.offset + distance);
}

/* Moves the top entry below the `count - 1` that follow it. */
static void rotate(struct machine *machine, size_t count)
{
    uint64_t top = peek(machine, 0);
    peek(machine, count - 1);
    if (machine->code.failed)
        return;
    uint64_t *bottom = &machine->stack[machine->depth - count];
    memmove(bottom + 1, bottom, (count - 1) * sizeof top);
    *bottom = top;
}

static uint64_t combine(struct machine *machine, uint8_t operation)
{
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);
    int64_t signed_left = (int64_t)left, signed_right = (int64_t)right;
    switch (operation) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_left >> (right < 64 ? right : 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return signed_left >= signed_right;
    case DW_OP_gt:
        return signed_left > signed_right;
    case DW_OP_le:
        return signed_left <= signed_right;
    case DW_OP_lt:
        return signed_left < signed_right;
    default:
        break;
    }
    if (operation == DW_OP_div && right)
        return signed_right == -1 ? -left : (uint64_t)(signed_left / signed_right);
    if (operation == DW_OP_mod && right)
        return left % right;
    machine->code.failed = true;
    return 0;
}

static void execute(struct machine *machine, uint8_t operation)
{
    struct cursor *code = &machine->code;
    switch (operation) {
    case DW_OP_nop:
        break;
    case DW_OP_constu:
        push(machine, cursor_uleb(code));
        break;
    case DW_OP_consts:
        push(machine, (uint64_t)cursor_sleb(code));
        break;
    case DW_OP_bregx:
        push_register(machine, cursor_uleb(code));
        break;
    case DW_OP_deref:
    case DW_OP_deref_size:
        dereference(machine, operation == DW_OP_deref ? sizeof(uint64_t) : cursor_u8(code));
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(machine, peek(machine, operation == DW_OP_over));
        break;
    case DW_OP_pick:
        push(machine, peek(machine, cursor_u8(code)));
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        rotate(machine, operation == DW_OP_swap ? 2 : 3);
        break;
    case DW_OP_abs:
    case DW_OP_neg:
        if (operation == DW_OP_neg || (int64_t)peek(machine, 0) < 0)
            push(machine, -pop(machine));
        break;
    case DW_OP_not:
        push(machine, ~pop(machine));
        break;
    case DW_OP_plus_uconst:
        push(machine, pop(machine) + cursor_uleb(code));
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        jump(machine, operation == DW_OP_skip || pop(machine));
        break;
    default:
        if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
            push(machine, (uint64_t)operation - DW_OP_lit0);
        else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31)
            push_register(machine, (uint64_t)operation - DW_OP_breg0);
        else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s)
            push_constant(machine, (unsigned)operation - DW_OP_const1u);
        else
            push(machine, combine(machine, operation));
    }
}

bool evaluate_expression(struct process *process, const struct registers *registers, struct bytes expression,
                         const uint64_t *initial, uint64_t *result)
{
    struct machine machine = {.process = process, .registers = registers, .code = cursor_at(expression, 0)};
    if (initial)
        push(&machine, *initial);
    for (unsigned steps = 0; cursor_left(&machine.code); steps++) {
        if (steps == MAX_EXPRESSION_STEPS)
            return false;
        execute(&machine, cursor_u8(&machine.code));
    }
    *result = pop(&machine);
    return !machine.code.failed;
}
