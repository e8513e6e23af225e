"""Train the SCE/NCGM head above a frozen backbone."""
