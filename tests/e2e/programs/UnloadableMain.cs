using System.Runtime.InteropServices;

/// <summary>A reference may not overlap a number, so the class of Main cannot be loaded.</summary>
[StructLayout(LayoutKind.Explicit)]
struct Overlap
{
    [FieldOffset(0)] public object Reference;
    [FieldOffset(0)] public long Number;
}

static class Program
{
    public static Overlap Value;

    static int Main() => (int)Value.Number;
}
