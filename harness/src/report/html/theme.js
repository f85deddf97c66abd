"use strict";
{
  const button = document.getElementById("theme");
  const style = document.documentElement.style;
  button.hidden = false;
  button.onclick = () => {
    const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = dark ? "light" : "dark";
  };
}
