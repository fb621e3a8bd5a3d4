<?xml version="1.0" encoding="utf-8"?>
<!-- The SDK links to the program itself, so signals, exit statuses and the terminal pass through no launcher. -->
<DotNetCliTool Version="2">
  <Commands>
    <Command Name="rtdump" EntryPoint="bin/rtdump" Runner="executable" />
  </Commands>
</DotNetCliTool>
